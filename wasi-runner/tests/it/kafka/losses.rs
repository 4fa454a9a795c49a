//! What happens to a topic while it is read, or while the run is away.

use super::cluster::Cluster;
use crate::live::running::{Running, cells, json_lines};
use crate::shell::Shell;

#[test]
#[ignore = "it needs Kafka"]
fn a_topic_may_come_late_grow_lose_records_or_be_made_anew() {
    let (shell, mut cluster) = (Shell::new(), Cluster::with(&[]));
    let arguments = format!("run r.ccl {} --state state --metrics 0", cluster.url("r"));
    let values = |run: &mut Running<'_>, count| cells(&run.prints(count), "value");

    let mut run = Running::start(shell.write("r.ccl", "SELECT value FROM r;"), &arguments);
    run.says("there is no such topic; trying again");
    cluster.create("r", 1, &[]);
    cluster.send("r", &[(0, "1")]);
    assert_eq!(values(&mut run, 1), ["1"]);
    cluster.grow("r", 2);
    cluster.send("r", &[(1, "2")]);
    assert_eq!(values(&mut run, 2), ["1", "2"]);
    assert_eq!(run.metric("source_losses_total"), Some(0.0));
    run.stop().ok();

    // What has been read may be dropped without a word, and what has not is told of.
    cluster.send("r", &[(0, "3"), (0, "4"), (0, "5")]);
    cluster.drop_before("r", 0, 3);
    cluster.drop_before("r", 1, 1);
    let mut run = Running::start(&shell, &arguments);
    assert_eq!(values(&mut run, 1), ["5"]);
    run.reaches("source_losses_total", 1.0);
    run.stop().exits(0, "partition 0 has dropped up to 2 messages unread");

    // The new topic is longer than the old one was, so the offsets alone show nothing.
    cluster.delete("r");
    cluster.create("r", 2, &[]);
    cluster.send("r", &[(0, "6"), (0, "7"), (0, "8"), (0, "9"), (0, "10")]);
    let mut run = Running::start(&shell, &arguments);
    assert_eq!(values(&mut run, 5), ["6", "7", "8", "9", "10"]);
    run.says("partition 0 is not the log that was being read");

    cluster.delete("r");
    run.says("trying again");
    cluster.create("r", 1, &[]);
    cluster.send("r", &[(0, "11")]);
    assert_eq!(values(&mut run, 6)[5..], ["11"]);
    run.stop().ok();

    clocks_run_on_and_a_broker_may_restart(&shell, &mut cluster);
}

fn clocks_run_on_and_a_broker_may_restart(shell: &Shell, cluster: &mut Cluster) {
    let rules = "SELECT topic FROM r KEEP 5 SECONDS GROUP BY topic ALERT WHEN count(*) = 0;";
    let mut run =
        Running::subscribed(shell.write("s.ccl", rules), &format!("run s.ccl {} --metrics 0", cluster.url("r")));
    // A new run starts at the topic's end.
    run.reaches("source_lag", 0.0);
    assert_eq!(run.metric("events_total"), Some(0.0));
    cluster.send("r", &[(0, "12")]);
    assert_eq!(cells(&run.prints(1), "_alert"), ["firing"]);

    cluster.broker.stop();
    run.reaches("source_up", 0.0);
    cluster.broker.restart();
    run.reaches("source_up", 1.0);
    cluster.send("r", &[(0, "13")]);
    run.prints(3);
    assert_eq!(cells(&json_lines(&run.stop().ok()), "_alert _late"), ["firing", "resolved", "firing"]);
}
