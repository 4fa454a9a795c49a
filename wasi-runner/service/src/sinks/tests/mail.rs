//! E-mail, as an SMTP server and Python's parser read it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::servers::Smtp;
use super::{ALARM, Run};

struct Mailbox {
    server: Smtp,
    folder: TempDir,
}

impl Mailbox {
    fn start(security: &str) -> Mailbox {
        let folder = TempDir::new().unwrap();
        let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        for (name, more) in [("ca", ""), ("other", ""), ("server", signed)] {
            let request = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name} \
                 -keyout {name}.key -out {name}.pem {more}"
            );
            let made = Command::new("openssl").current_dir(&folder).args(request.split_whitespace()).output().unwrap();
            assert!(made.status.success(), "{made:?}");
        }
        for password in ["sesame", "wrong-word"] {
            fs::write(folder.path().join(password), password).unwrap();
        }
        Mailbox { server: Smtp::start(folder.path(), security), folder }
    }

    /// `start` is the URL up to its host. `DIR` in `options` stands for the server's folder.
    fn run(&self, start: &str, options: &str) -> Run {
        let options = options.replace("DIR", &self.folder.path().display().to_string());
        Run::start(
            ALARM,
            &format!("{start}127.0.0.1:{}?from=Fridges <rules@example.org>&{options}", self.server.port()),
        )
    }

    fn messages(&self) -> Vec<Value> {
        let lines = fs::read_to_string(self.folder.path().join("mail.jsonl")).unwrap_or_default();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[test]
fn a_value_adds_no_header_and_no_recipient_and_a_storm_is_one_mail() {
    let mailbox = Mailbox::start("plain");
    let mut run = mailbox.run("smtp://", "to=a@example.org,b@example.org&group=0s&header=X-Unit:{{ unit }}");
    run.read([(0, "Kühl\r\nBcc: c@example.org\r\n.\r\n", 9.5)]).settle();
    run.storm().settle();
    let [one, storm] = &mailbox.messages()[..] else { panic!("{:#?}", mailbox.messages()) };
    let headline = "FIRING alarm: Kühl  Bcc: c@example.org  .  , too warm";
    assert_eq!((&one["to"], &one["is_ascii"]), (&json!(["a@example.org", "b@example.org"]), &json!(true)));
    assert_eq!(one["text"], format!("{headline} | temp = 9.5 | 2026-03-02 09:00:00 UTC\n"));
    let headers = &one["headers"];
    assert_eq!([&headers["Subject"], &headers["X-Unit"]], [headline, "Kühl  Bcc: c@example.org  ."]);
    assert!(headers["Bcc"].is_null() && headers["Date"].is_string() && headers["Auto-Submitted"] == "auto-generated");
    assert!(headers["Message-ID"].as_str().unwrap().starts_with("<0000000000000001-1."), "{headers}");
    assert_eq!(storm["headers"]["Subject"], "alarm: 120 firing");
    assert_eq!(storm["text"].as_str().unwrap().matches("too warm | temp = 9.5").count(), 120);
}

#[test]
fn one_recipient_that_is_gone_or_put_off_costs_the_others_nothing() {
    let mailbox = Mailbox::start("plain");
    let mut run = mailbox.run("smtp://", "to=gone@example.org,busy@example.org,a@example.org&group=off");
    assert_eq!(run.read([(0, "a", 9.5)]).settle(), 0);
    let messages = mailbox.messages();
    assert_eq!(
        messages.iter().map(|it| &it["to"]).collect::<Vec<_>>(),
        [&json!(["a@example.org"]), &json!(["busy@example.org"])]
    );
    assert_eq!(messages[0]["headers"]["Message-ID"], messages[1]["headers"]["Message-ID"]);

    let mut run = mailbox.run("smtp://", "to=gone@example.org&group=off");
    assert_eq!(run.read([(0, "a", 9.5)]).failure(), "it answered 550: no such user");
}

#[test]
fn a_storm_that_is_too_large_for_the_server_is_divided() {
    let mailbox = Mailbox::start("plain");
    assert_eq!(mailbox.run("smtp://", "to=small@example.org&group=0s").storm().settle(), 0);
    let lines = mailbox.messages().into_iter().map(|it| it["text"].as_str().unwrap().matches("FIRING").count());
    assert_eq!(lines.collect::<Vec<_>>(), [60, 60]);
}

#[test]
fn a_login_goes_only_over_tls_to_a_server_that_is_trusted() {
    for (security, start) in [("starttls", "smtp://ann@"), ("implicit", "smtps://ann@")] {
        let mailbox = Mailbox::start(security);
        let run = |ca: &str, password: &str| {
            let mut run =
                mailbox.run(start, &format!("to=a@example.org&group=off&ca=DIR/{ca}.pem&password-file=DIR/{password}"));
            run.read([(0, "a", 9.5)]);
            run
        };
        assert_eq!(run("ca", "wrong-word").failure(), "the login was refused with 535");
        let reason = run("other", "sesame").failure();
        assert!(reason.starts_with("TLS failed") && reason.contains("`ca=FILE`"), "{reason}");
        assert_eq!(run("ca", "sesame").settle(), 0);
        assert_eq!(mailbox.messages().iter().map(|it| &it["has_logged_in"]).collect::<Vec<_>>(), [true]);
    }
    let mailbox = Mailbox::start("plain");
    let mut run =
        mailbox.run("smtp://ann@", "to=a@example.org&group=off&starttls=true&ca=DIR/ca.pem&password-file=DIR/sesame");
    assert!(run.read([(0, "a", 9.5)]).failure().contains("offers no STARTTLS"));
}

#[test]
fn slips_are_explained_and_no_password_is_quoted() {
    let addresses = "from=a@example.org&to=b@example.org";
    for (url, want) in [
        (format!("smtp://ann:hunter2@localhost?{addresses}"), "password-env=NAME"),
        (format!("smtp://localhost:12?hunter2@localhost&{addresses}"), "an option is unknown"),
        (format!("smtp://ann@localhost?{addresses}"), "go together"),
        (format!("smtp://ann@mail.invalid?{addresses}&password-env=PATH&starttls=false"), "without TLS"),
        (format!("smtp://localhost?{addresses}&header=Bcc:{{{{ unit }}}}"), "cannot set Bcc"),
        ("smtp://localhost?from=a@example.org".into(), "to=ADDRESS"),
        ("smtp://localhost?from=a@example.org&to=night".into(), "`to` takes addresses"),
    ] {
        let error = Run::refusal(ALARM, &url);
        assert!(error.contains(want) && !error.contains("hunter2"), "{url}: {error}");
    }
}
