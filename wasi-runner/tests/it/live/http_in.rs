//! Events that are POSTed to an `http://` source.

use super::requests::{post, request};
use super::running::{Running, cells, json_lines};
use crate::brokers::free_port;
use crate::shell::Shell;

const RULES: &str = "SELECT topic, sum(x) AS total FROM r GROUP BY topic;";

fn listening<'a>(shell: &'a Shell, arguments: &str) -> Running<'a> {
    let mut run = Running::start(shell, arguments);
    run.says(": listening");
    run
}

#[test]
fn what_is_answered_survives_a_crash_and_a_second_try_counts_once() {
    let (shell, port) = (Shell::new(), free_port());
    shell.write("r.ccl", RULES);
    let command = format!("run r.ccl r=http://localhost:{port}/in --state state");
    let keyed =
        |key: &str| request(port, "POST /in/a%20b", &[&format!("Idempotency-Key: {key}")], r#"{"x":10}"#).status;
    let run = listening(&shell, &command);
    post(port, "/in/a%20b", r#"[{"x":1},{"x":2}]"#);
    post(port, "/in", r#"{"x":"#);
    assert_eq!(keyed("first"), 204);
    drop(run);

    let run = listening(&shell, &command);
    assert_eq!([keyed("first"), keyed("second")], [204; 2]);
    let ran = run.stop().exits(0, "1 repeated");
    assert_eq!(cells(&json_lines(&ran.stdout), "topic total"), ["in/a b 23"]);
    assert_eq!(cells(&json_lines(&shell.read("state/rejects.jsonl")), "topic text"), [r#"in {"x":"#]);
}

#[test]
fn an_uplink_of_the_things_network_is_an_event_and_needs_the_token() {
    let (shell, port) = (Shell::new(), free_port());
    shell
        .write("r.ccl", "SELECT end_device_ids.device_id AS unit, uplink_message.decoded_payload.temp AS temp FROM r;");
    shell.write("token", "0123456789abcdef\n");
    let run = listening(&shell, &format!("run r.ccl r=http://127.0.0.1:{port}/ttn?token-file=token"));
    let uplink =
        r#"{"end_device_ids":{"device_id":"cellar"},"uplink_message":{"f_port":1,"decoded_payload":{"temp":4.5}}}"#;
    let token = "Authorization: Bearer 0123456789abcdef";
    for (line, headers, status) in [
        ("POST /ttn", &[][..], 401),
        ("POST /ttn", &["Authorization: Bearer 0123456789abcdeg"], 401),
        ("POST /ttn", &[token, "Origin: https://site.example"], 403),
        ("POST /ttnx", &[token], 404),
        ("PUT /ttn", &[token], 405),
        ("POST /ttn/up", &[token, "Host: plant.example"], 204),
    ] {
        assert_eq!(request(port, line, headers, uplink).status, status, "{line} {headers:?}");
    }
    assert_eq!(request(port, "POST /ttn", &[token, "Content-Length: 99999999999"], "").status, 413);
    assert_eq!(cells(&json_lines(&run.stop().ok()), "unit temp"), ["cellar 4.5"]);
}

#[test]
fn an_address_that_cannot_be_listened_on_safely_is_refused() {
    let (shell, taken) = (Shell::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    shell.write("r.ccl", RULES);
    let port = taken.local_addr().unwrap().port();
    shell.run(&format!("run r.ccl r=http://0.0.0.0:{port}/")).exits(2, "EDDYLINE_HTTP_TOKEN");
    shell.run(&format!("run r.ccl r=http://site.example:{port}/log.csv")).exits(2, "listens for POSTs");
    shell.run("run r.ccl r=http://localhost/in").exits(2, "write a port");
    shell.run(&format!("run r.ccl r=http://localhost:{port}/")).exits(1, "cannot listen");
}
