//! TLS, passwords and oversized payloads, against real servers. Nothing that a run writes may hold a secret.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::running::{Running, cells, client, finish, json_lines, mosquitto, mqtt};
use crate::brokers::{Mosquitto, Rabbit, free_port, python};
use crate::shell::{Ran, Shell};

/// With the characters that a URL would trip over.
pub const PASSWORD: &str = "open/sesame@7?%41";
const WRONG: &str = "shut/sesame";

const RULES: &str = "INSERT INTO copy SELECT value FROM reading; INSERT INTO seen SELECT value FROM echo;";

/// An authority `ca`, the certificates `server` and `client` that it signed, and an authority `other`.
pub fn with_certificates() -> Shell {
    let shell = Shell::new();
    let issue = |name: &str, more: &str| {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {more}"
        );
        finish(Command::new("openssl").current_dir(shell.path("")).args(request.split_whitespace()), "");
    };
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    [("ca", ""), ("other", ""), ("server", signed), ("client", signed)]
        .iter()
        .for_each(|(name, more)| issue(name, more));
    shell.write("r.ccl", "SELECT value FROM reading;").write("echo.ccl", RULES);
    shell.write("right", format!("{PASSWORD}\n")).write("wrong", WRONG);
    shell
}

/// Asserts that no secret is in what a run printed, or in any file but those that the test made to hold them.
#[track_caller]
pub fn discreet(shell: &Shell, ran: Ran) -> Ran {
    fn search(folder: &Path) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                search(&path);
            } else if !["right", "wrong"].iter().any(|name| path.ends_with(name)) {
                assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("sesame"), "{}", path.display());
            }
        }
    }
    search(&shell.path(""));
    assert!(!format!("{ran:?}").contains("sesame"), "{ran:#?}");
    ran
}

#[track_caller]
pub fn refused(shell: &Shell, url: &str, status: i32, reason: &str) {
    discreet(shell, Running::start(shell, &format!("run r.ccl {url}")).end()).exits(status, reason);
}

/// What `send` puts into `inlet` goes out to `outlet` and comes back, all with the password from `variable`.
pub fn echoes(shell: &Shell, variable: &str, [inlet, outlet]: [String; 2], send: impl FnOnce()) {
    let kept = "--state state --record recording --rejects rejects --metrics 0";
    let mut command = shell.command(&format!("run echo.ccl reading={inlet} echo={outlet} --to copy={outlet} {kept}"));
    let mut run = Running::of(shell, command.env(variable, PASSWORD));
    run.until("both sources", |_| shell.read("stderr").matches(": subscribed").count() == 2);
    send();
    assert_eq!(cells(&run.prints(1), "_stream value"), ["seen 7"]);
    run.says("/metrics\n");
    shell.write("metrics", run.get("/metrics"));
    discreet(shell, run.stop()).ok();
}

/// A payload of 1 MiB is taken, larger ones are rejected, and none of them comes again after a restart.
fn limits_payloads(url: &str, send: impl Fn(&str)) {
    let shell = Shell::new();
    shell.write("r.ccl", "SELECT n FROM reading;");
    let padded = |n: u32, bytes: usize| format!("{{\"n\":{n},\"pad\":\"{}\"}}", "x".repeat(bytes - 16));
    let arguments = format!("run r.ccl {url} --state state --rejects rejects");
    let mut run = Running::subscribed(&shell, &arguments);
    [(1, 1 << 20), (2, (1 << 20) + 1), (3, 20 << 20), (4, 16)].iter().for_each(|&(n, bytes)| send(&padded(n, bytes)));
    assert_eq!(cells(&run.prints(2), "n"), ["1", "4"]);
    let ran = run.stop().exits(0, "2 rejected");
    assert!(!ran.stderr.contains("trying again"), "{ran:#?}");

    let mut run = Running::subscribed(&shell, &arguments);
    send(&padded(5, 16));
    assert_eq!(cells(&run.prints(1), "n"), ["5"]);
    let reasons = cells(&json_lines(&shell.read("rejects")), "reason");
    assert!(
        reasons.len() == 2 && reasons[0].contains("1048577 bytes") && reasons[1].contains("20971520"),
        "{reasons:?}"
    );
}

#[test]
fn mqtt_checks_certificates_and_passwords() {
    let (shell, secure, mutual) = (with_certificates(), free_port(), free_port());
    let users = Shell::new();
    finish(Command::new("mosquitto_passwd").arg("-c").arg("-b").arg(users.path("users")).args(["ann", PASSWORD]), "");
    users.write("access", "user ann\ntopic readwrite in\ntopic readwrite out\n");
    let (files, users) = (shell.path("").display().to_string(), users.path("").display().to_string());
    let tls = format!("127.0.0.1\ncafile {files}ca.pem\ncertfile {files}server.pem\nkeyfile {files}server.key");
    let broker = Mosquitto::with(&format!(
        "password_file {users}users\nacl_file {users}access\n\
         listener {secure} {tls}\nlistener {mutual} {tls}\nrequire_certificate true"
    ));
    let (plain, login) = (broker.port(), "password-file=right");

    let urls = [
        format!("mqtts://ann@127.0.0.1:{secure}/in?ca=ca.pem"),
        format!("mqtts://ann@127.0.0.1:{mutual}/out?ca=ca.pem&cert=client.pem&key=client.key&{login}"),
    ];
    echoes(&shell, "EDDYLINE_MQTT_PASSWORD", urls, || {
        finish(mosquitto("mosquitto_pub", &broker, "in").args(["-u", "ann", "-P", PASSWORD, "-m", "7"]), "");
    });

    for (url, status, reason) in [
        (format!("mqtt://127.0.0.1:{plain}/in"), 1, "write USER@ before the host"),
        (format!("mqtt://ann@127.0.0.1:{plain}/in"), 1, "set EDDYLINE_MQTT_PASSWORD"),
        (format!("mqtt://ann@127.0.0.1:{plain}/in?password-file=wrong"), 1, "refused, with the password from wrong"),
        (format!("mqtt://ann@127.0.0.1:{plain}/in?password-file=wrong&version=3.1.1"), 1, "login was refused"),
        (format!("mqtt://ann:sesame@127.0.0.1:{plain}/in"), 2, "put the password in EDDYLINE_MQTT_PASSWORD"),
        (format!("reading=mqtt://ann:{PASSWORD}@127.0.0.1:{plain}/in"), 2, "never in the URL"),
        (format!("mqtt://127.0.0.1:{plain}/in --to mqtt://ann:sesame@127.0.0.1:{plain}/out"), 2, "no password"),
        (format!("mqtts://ann@127.0.0.1:{secure}/in?ca=other.pem&{login}"), 1, "UnknownIssuer"),
        (format!("mqtts://ann@localhost:{secure}/in?ca=ca.pem&{login}"), 1, "not valid for name"),
        (format!("mqtts://ann@127.0.0.1:{secure}/in?ca=right&{login}"), 1, "holds no certificate"),
        (format!("mqtts://ann@127.0.0.1:{mutual}/in?ca=ca.pem&cert=client.pem&key=right"), 1, "no unencrypted private"),
        (format!("mqtts://ann@127.0.0.1:{mutual}/in?ca=ca.pem&cert=client.pem&key=ca.key"), 1, "cannot use client.pem"),
        (format!("mqtts://ann@127.0.0.1:{mutual}/in?ca=ca.pem&{login}"), 1, "add `cert=FILE&key=FILE`"),
    ] {
        refused(&shell, &url, status, reason);
    }
    Running::start(&shell, &format!("run r.ccl mqtt://127.0.0.1:{secure}/in")).says("write mqtts://");

    // A row that the broker does not allow is not taken for sent.
    shell.write("log.csv", "time,value\n1,7\n");
    let sink = format!("run r.ccl log.csv --to result=mqtt://ann@127.0.0.1:{plain}/elsewhere?{login}");
    Running::start(&shell, &sink).says("refused a message: NotAuthorized");
}

#[test]
fn mqtt_rejects_an_oversized_payload_once() {
    let broker = Mosquitto::start();
    for version in ["5", "3.1.1"] {
        limits_payloads(&mqtt(&broker, &format!("{version}?version={version}")), |payload| {
            finish(mosquitto("mosquitto_pub", &broker, version).arg("-s"), payload);
        });
    }
}

#[test]
fn amqp_checks_certificates_passwords_and_sizes() {
    let (shell, secure) = (with_certificates(), free_port());
    let files = shell.path("").display().to_string();
    let home = Shell::new();
    let users = serde_json::json!({
        "users": (["guest", "ann"].map(|name| serde_json::json!({
            "name": name, "password": if name == "ann" { PASSWORD } else { "guest" }, "tags": ""
        }))),
        "vhosts": [{ "name": "/" }],
        "permissions": [
            { "user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*" },
            { "user": "ann", "vhost": "/", "configure": "^(in|out)$", "write": ".*", "read": "^(in|out)$" },
        ],
    });
    home.write("users.json", users.to_string());
    let broker = Rabbit::with(&format!(
        "max_message_size = 100000000\nload_definitions = {}\nlisteners.ssl.default = 127.0.0.1:{secure}\n\
         ssl_options.cacertfile = {files}ca.pem\nssl_options.certfile = {files}server.pem\n\
         ssl_options.keyfile = {files}server.key\nssl_options.verify = verify_peer\nssl_options.fail_if_no_peer_cert = true",
        home.path("users.json").display()
    ));
    let (plain, identity) = (broker.port(), "cert=client.pem&key=client.key");
    let send =
        |queue: &str, payload: &str| _ = finish(&mut client("with_pika", &format!("send {plain} {queue}")), payload);
    send("ready", "");

    let urls = ["in", "out"].map(|queue| format!("amqps://ann@127.0.0.1:{secure}/{queue}?ca=ca.pem&{identity}"));
    echoes(&shell, "EDDYLINE_AMQP_PASSWORD", urls, || send("in", "7"));

    for (url, status, reason) in [
        (format!("amqp://ann@127.0.0.1:{plain}/in?password-file=wrong"), 1, "refused, with the password from wrong"),
        (format!("amqp://ann@127.0.0.1:{plain}/ready?password-file=right"), 1, "ACCESS_REFUSED"),
        (format!("amqp://ann:sesame@127.0.0.1:{plain}/in"), 2, "put the password in EDDYLINE_AMQP_PASSWORD"),
        (format!("amqps://127.0.0.1:{secure}/in?ca=other.pem&{identity}"), 1, "UnknownIssuer"),
        (format!("amqps://localhost:{secure}/in?ca=ca.pem&{identity}"), 1, "not valid for name"),
        (format!("amqps://127.0.0.1:{plain}/in?ca=ca.pem"), 1, "does this port speak TLS?"),
    ] {
        refused(&shell, &url, status, reason);
    }
    Running::start(&shell, &format!("run r.ccl amqp://127.0.0.1:{secure}/in")).says("write amqps://");

    limits_payloads(&format!("amqp://127.0.0.1:{plain}/large"), |payload| send("large", payload));
}

#[test]
fn zeromq_checks_passwords_at_the_end_that_binds() {
    const PUSH: &str = "\
import sys, zmq
with zmq.Context() as context, context.socket(zmq.PUSH) as push:
    push.plain_username, push.plain_password = b'ann', sys.argv[2].encode()
    push.connect('tcp://127.0.0.1:' + sys.argv[1])
    push.send(b'7')
";
    let (shell, port) = (with_certificates(), free_port().to_string());
    let mut command = shell.command(&format!("run r.ccl reading=zmq://ann@127.0.0.1:{port}?socket=pull&mode=bind"));
    let mut run = Running::of(&shell, command.env("EDDYLINE_ZMQ_PASSWORD_FILE", "right"));
    run.says(": subscribed");

    let sender = with_certificates();
    sender.write("log.csv", "time,value\n1,8\n");
    let to = |user: &str, more: &str| {
        format!("run r.ccl log.csv --to result=zmq://{user}127.0.0.1:{port}?socket=push&mode=connect{more}")
    };
    Running::start(&sender, &to("ann@", "&password-file=wrong")).says("refused, with the password from wrong");
    Running::start(&sender, &to("", "")).says("both ends need a password");
    finish(python().args(["-c", PUSH, &port, PASSWORD]), "");
    assert_eq!(cells(&run.prints(1), "value"), ["7"]);
    discreet(&sender, sender.run(&to("ann@", "&password-file=right"))).ok();
    assert_eq!(cells(&run.prints(2), "value"), ["7", "8"]);
    discreet(&shell, run.stop()).ok();
}
