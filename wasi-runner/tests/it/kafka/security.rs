//! TLS and SASL. Nothing that a run writes may hold a secret.

use std::process::Command;

use super::cluster::Cluster;
use crate::brokers::free_port;
use crate::live::running::{Running, cells, finish};
use crate::live::security::{PASSWORD, discreet, echoes, refused, with_certificates};

#[test]
#[ignore = "it needs Kafka"]
fn certificates_and_passwords_are_checked() {
    let (shell, [tls_port, sasl_port]) = (with_certificates(), [(); 2].map(|()| free_port()));
    // An old Java reads only the old algorithms of a key store. It trusts the certificate that is stored with a key.
    let export = "pkcs12 -export -passout pass:secret -keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1";
    for name in ["server", "ca"] {
        let arguments = format!("{export} -in {name}.pem -inkey {name}.key -out {name}.p12");
        finish(Command::new("openssl").current_dir(shell.path("")).args(arguments.split(' ')), "");
    }
    let store = |kind: &str, name: &str| {
        let path = shell.path(name);
        format!("ssl.{kind}.location={}\nssl.{kind}.type=PKCS12\nssl.{kind}.password=secret", path.display())
    };
    let login = format!("org.apache.kafka.common.security.plain.PlainLoginModule required user_ann=\"{PASSWORD}\";");
    let cluster = Cluster::with(&[
        &format!("listeners=SSL://127.0.0.1:{tls_port},SASL_SSL://127.0.0.1:{sasl_port}"),
        &store("keystore", "server.p12"),
        &store("truststore", "ca.p12"),
        "listener.name.ssl.ssl.client.auth=required",
        "sasl.enabled.mechanisms=PLAIN",
        &format!("listener.name.sasl_ssl.plain.sasl.jaas.config={login}"),
    ]);
    ["in", "out"].iter().for_each(|topic| cluster.create(topic, 1, &[]));

    let url = |topic: &str, options: &str| format!("kafkas://ann@127.0.0.1:{sasl_port}/{topic}?{options}");
    let urls = ["in", "out"].map(|topic| url(topic, "ca=ca.pem"));
    echoes(&shell, "EDDYLINE_KAFKA_PASSWORD", urls, || cluster.send("in", &[(0, "7")]));
    refused(&shell, &url("in", "ca=ca.pem&password-file=wrong"), 1, "refused, with the password from wrong");
    refused(&shell, &url("in", "ca=ca.pem"), 1, "set EDDYLINE_KAFKA_PASSWORD");
    refused(&shell, &url("in", "ca=ca.pem&password-file=right&sasl=scram-sha-512"), 1, "supported mechanisms: PLAIN");
    refused(&shell, &url("in", "ca=other.pem&password-file=right"), 1, "add `ca=FILE`");
    refused(&shell, &url("in", "password-file=right"), 1, "add `ca=FILE`");
    let by_name = url("in", "ca=ca.pem&password-file=right").replace("127.0.0.1", "localhost");
    refused(&shell, &by_name, 1, "does not name its host");

    let url = format!("kafkas://127.0.0.1:{tls_port}/in?from=start&ca=ca.pem");
    let mut run = Running::start(&shell, &format!("run r.ccl {url}&cert=client.pem&key=client.key"));
    assert_eq!(cells(&run.prints(1), "value"), ["7"]);
    discreet(&shell, run.stop()).ok();
    refused(&shell, &url, 1, "TLS failed");
}
