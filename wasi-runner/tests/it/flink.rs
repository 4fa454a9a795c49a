//! What `eddyline flink` does without a cluster. `core/bindings/flink/tests` has the rest.

use std::net::TcpListener;

use crate::shell::{Ran, Shell};

fn shell() -> Shell {
    let shell = Shell::new();
    shell.write("rules.ccl", "SELECT sum(x) AS total FROM r;").write("log.csv", "time,x\n1,2\n").write("a.jar", "");
    shell
}

fn with_jar(shell: &Shell, jar: &str, arguments: &str) -> Ran {
    shell.command(arguments).env("EDDYLINE_FLINK_JAR", jar).output().unwrap().into()
}

#[test]
fn a_package_is_a_new_folder_and_a_query_without_a_key_gets_a_note() {
    let (shell, package) = (shell(), "flink rules.ccl log.csv --package job");
    with_jar(&shell, "a.jar", package).exits(0, "note: one task runs all of `result`").exits(0, "1 event; submit");
    with_jar(&shell, "a.jar", package).exits(1, "cannot make job");
    assert!(["job", "events", "job.jar"].iter().all(|name| shell.path("job").join(name).exists()));
}

#[test]
fn a_package_that_fails_leaves_nothing() {
    let shell = shell();
    shell.write("log.csv", "time,x\n1,2\n2,3\nnever,4\n");
    with_jar(&shell, "a.jar", "flink rules.ccl log.csv --strict --package job").exits(1, "never");
    with_jar(&shell, "b.jar", "flink rules.ccl log.csv --package job").exits(1, "names b.jar, which is no file");
    assert_eq!(shell.files(), ["a.jar", "log.csv", "rules.ccl"]);
}

#[test]
fn a_broker_and_an_address_with_tls_are_refused() {
    shell().run("flink rules.ccl mqtt://localhost/a --stages").exits(2, "use Flink's connector");
    shell().run("flink rules.ccl --stages --cluster https://localhost:1").exits(2, "use `--package`");
}

#[test]
fn a_server_that_is_not_flink_is_told_and_no_file_is_left() {
    let (shell, listener) = (shell(), TcpListener::bind("127.0.0.1:0").unwrap());
    let command = format!("flink rules.ccl log.csv -o rows.csv --cluster {}", listener.local_addr().unwrap());
    let server = tiny_http::Server::from_listener(listener, None).unwrap();
    std::thread::spawn(move || server.recv().unwrap().respond(tiny_http::Response::from_string("<html>")));
    with_jar(&shell, "a.jar", &command).exits(1, "is not Flink's REST API");
    assert_eq!(shell.files(), ["a.jar", "log.csv", "rules.ccl"]);
}
