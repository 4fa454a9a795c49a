package eddyline.flink;

import org.apache.flink.runtime.throwable.ThrowableAnnotation;
import org.apache.flink.runtime.throwable.ThrowableType;

/**
 * A mistake in the rules, a limit that they have passed, a savepoint that is not theirs, or a fault in native code.
 *
 * <p>The same events would cause it again, so Flink fails the job and does not restart it.
 */
@ThrowableAnnotation(ThrowableType.NonRecoverableError)
public final class EddylineException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    EddylineException(String message) {
        super(message);
    }
}
