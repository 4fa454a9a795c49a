//! The native half of Eddyline's operators for Apache Flink. The Java half is in `java`, and [`eddyline_cluster`] does the
//! work.
//!
//! Java makes one kind of call: a handle, a request's number and a message go in, and a message comes out. A call carries
//! a whole batch, since one for each event would cost more than the engine does.

mod events;
mod jni_entry;
mod planning;
mod reply;
mod rows;
mod tasks;
