//! `eddyline run` on a real Kafka. The tests that need one are ignored, and `scripts/test cluster` runs them.
#![cfg(unix)]

mod cluster;
mod crashes;
mod history;
mod losses;
mod records;
mod security;

use crate::brokers::free_port;
use crate::live::running::Running;
use crate::shell::Shell;

#[test]
fn slips_are_explained_before_any_connection() {
    let (shell, url) = (Shell::new(), format!("kafka://127.0.0.1:{}", free_port()));
    shell.write("r.ccl", "SELECT x FROM r;").write("r.csv", "time,x\n2026-01-01,1\n");
    for (arguments, message) in [
        (format!("{url}/"), "write one topic"),
        (format!("{url}/a?from=yesterday"), "`from` is start, end, a time"),
        (format!("{url}/a?compression=zstd"), "is for a sink"),
        (format!("{url}/a?until=end {url}/b"), "every source must have it"),
        (format!("{url}/a?until=end --state state"), "takes no --state"),
        (format!("{url}/a?until=end r.csv"), "takes no files"),
        (format!("r.csv --to {url}/a?from=start"), "are for a source"),
        (format!("r.csv --to {url}/{{x}}"), "write one topic"),
        (format!("r.csv --to {url}/a?key-field=y"), "`key-field` names `y`"),
    ] {
        shell.run(&format!("run r.ccl {arguments}")).exits(2, message);
    }
}

#[test]
fn a_cluster_that_is_down_is_waited_for_and_the_reason_is_told() {
    let (shell, url) = (Shell::new(), format!("kafka://127.0.0.1:{}/a", free_port()));
    shell.write("r.ccl", "SELECT x FROM r;").write("r.csv", "time,x\n2026-01-01,1\n");
    let mut run = Running::start(&shell, &format!("run r.ccl {url}"));
    run.says("Connection refused; trying again");
    run.stop().ok();
    shell.run(&format!("run r.ccl r.csv --to {url} --state state --give-up-after 1s")).exits(1, "Connection refused");
}
