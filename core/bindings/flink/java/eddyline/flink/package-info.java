/**
 * Eddyline's rules as operators of Apache Flink. Start at {@link eddyline.flink.Eddyline}.
 *
 * <p>An {@code IntakeOperator} follows each input, and a {@code StageOperator} runs each stage of the rules. Both are
 * thin: they pass batches to native code, and carry the packets, rows and state that come back.
 */
package eddyline.flink;
