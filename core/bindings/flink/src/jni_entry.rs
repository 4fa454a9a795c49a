//! The one function that Java calls.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use eddyline_cluster::Error;
use jni::EnvUnowned;
use jni::errors::ThrowRuntimeExAndDefault;
use jni::objects::{JByteArray, JClass};
use jni::sys::{jint, jlong};

use crate::{reply, tasks};

/// `Native.call`. A failure or a panic is a reply like any other, of which Java makes an exception.
#[expect(unsafe_code, reason = "the JVM finds the function by this name, which no other library has")]
#[unsafe(no_mangle)]
pub extern "system" fn Java_eddyline_flink_Native_call<'local>(
    mut env: EnvUnowned<'local>,
    _: JClass<'local>,
    handle: jlong,
    request: jint,
    message: JByteArray<'local>,
) -> JByteArray<'local> {
    let call = env.with_env(|env| {
        let message = env.convert_byte_array(&message)?;
        env.byte_array_from_slice(&guarded(|| tasks::serve(handle, request, &message)))
    });
    call.resolve::<ThrowRuntimeExAndDefault>()
}

fn guarded(serve: impl FnOnce() -> Result<Vec<u8>, Error>) -> Vec<u8> {
    // A task that has panicked is never served again, since that poisons its lock.
    match catch_unwind(AssertUnwindSafe(serve)) {
        Ok(Ok(reply)) if i32::try_from(reply.len()).is_ok() => reply,
        Ok(Ok(_)) => reply::failure("a key group's state or a step's rows take over 2 GiB, which is Java's limit"),
        Ok(Err(error)) => reply::failure(&error.to_string()),
        Err(panic) => reply::failure(&format!("Eddyline's native code has a fault: {}", message_of(&*panic))),
    }
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied()).unwrap_or("it panicked")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_reply() {
        let fault = |text: &str| reply::failure(&format!("Eddyline's native code has a fault: {text}"));
        assert_eq!(guarded(|| panic!("plain")), fault("plain"));
        assert_eq!(guarded(|| panic!("number {}", std::hint::black_box(7))), fault("number 7"));
    }

    #[test]
    fn any_request_with_any_bytes_is_answered() {
        for request in -1..20 {
            for message in [&[][..], &[0; 4], &[0; 40], &[255; 40]] {
                let reply = guarded(|| tasks::serve(0, request, message));
                assert!(!String::from_utf8_lossy(&reply).contains("has a fault"), "{request} {message:?}");
            }
        }
    }
}
