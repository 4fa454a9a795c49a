//! Real Mosquitto, RabbitMQ, Kafka, Alertmanager and SMTP servers, each on loopback with a folder of its own, and stopped
//! when dropped.
#![allow(dead_code, reason = "the tests of the connectors and the service share this file, and each uses a part")]

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// For a server to start on a busy machine.
const START_TIMEOUT: Duration = Duration::from_secs(240);

const SYSTEM_BIN: &str = "/usr/sbin";

/// The interpreter that has aiosmtpd, pika and pyzmq, which `scripts/test` sets up.
pub fn python() -> Command {
    Command::new(env::var_os("EDDYLINE_PYTHON").unwrap_or_else(|| "python3".into()))
}

/// A port that nothing listens on. It is below those that the system hands out, so it stays free while a server is down.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || 12_000 + ((process::id() % 200 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
    std::iter::repeat_with(next).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

struct Server {
    command: Command,
    port: u16,
    log: PathBuf,
    child: Option<Child>,
}

impl Server {
    fn start(command: Command, port: u16, log: PathBuf) -> Server {
        let mut server = Server { command, port, log, child: None };
        server.restart();
        server
    }

    fn restart(&mut self) {
        self.stop();
        let log = File::options().create(true).append(true).open(&self.log).unwrap();
        let spawned = self.command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn();
        let program = self.command.get_program().display();
        let spawned =
            spawned.unwrap_or_else(|error| panic!("cannot run {program}, which scripts/test installs: {error}"));
        let (child, start) = (self.child.insert(spawned), Instant::now());
        while TcpStream::connect(("127.0.0.1", self.port)).is_err() {
            let is_starting = child.try_wait().unwrap().is_none() && start.elapsed() < START_TIMEOUT;
            assert!(is_starting, "{program} did not start:\n{}", fs::read_to_string(&self.log).unwrap());
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn stop(&mut self) {
        self.signal(Signal::TERM);
        self.child.take().map(|mut child| child.wait().unwrap());
    }

    fn signal(&self, signal: Signal) {
        if let Some(child) = &self.child {
            kill_process(Pid::from_child(child), signal).unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = (child.kill(), child.wait());
        }
    }
}

pub struct Mosquitto {
    server: Server,
    _folder: TempDir,
}

impl Mosquitto {
    /// Open to anyone. It keeps its sessions through a restart, and any number of messages for each.
    pub fn start() -> Mosquitto {
        Mosquitto::with("allow_anonymous true\nmax_queued_messages 0")
    }

    /// Open to anyone, and otherwise as it comes: it queues 1,000 messages for a client, and a restart loses all. It is the
    /// one in the folder that `EDDYLINE_MOSQUITTO` names, since later versions drop messages in more ways.
    pub fn stock() -> Mosquitto {
        let (port, bin) = (free_port(), env::var("EDDYLINE_MOSQUITTO").unwrap_or_else(|_| SYSTEM_BIN.into()));
        Mosquitto::in_folder(
            TempDir::new().unwrap(),
            &bin,
            &format!("allow_anonymous true\nlistener {port} 127.0.0.1\n"),
            port,
        )
    }

    /// A listener in `settings` opens before the plain one on [`Mosquitto::port`] does.
    pub fn with(settings: &str) -> Mosquitto {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        // Started by root, it would become a user who cannot read the folder. Started by another, it ignores `user`.
        let common = format!("user root\npersistence true\npersistence_location {}/", folder.path().display());
        Mosquitto::in_folder(folder, SYSTEM_BIN, &format!("{common}\n{settings}\nlistener {port} 127.0.0.1\n"), port)
    }

    /// With no settings but these, whose last listener is on `port`.
    pub fn exactly(settings: &str, port: u16) -> Mosquitto {
        Mosquitto::in_folder(TempDir::new().unwrap(), SYSTEM_BIN, settings, port)
    }

    fn in_folder(folder: TempDir, bin: &str, settings: &str, port: u16) -> Mosquitto {
        let path = folder.path().join("mosquitto.conf");
        fs::write(&path, settings).unwrap();
        let mut command = Command::new(program(&[bin, "/opt/homebrew/sbin"], "mosquitto"));
        command.arg("-c").arg(path);
        Mosquitto { server: Server::start(command, port, folder.path().join("log")), _folder: folder }
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// Stops it in good order, so that it saves what it holds.
    pub fn stop(&mut self) {
        self.server.stop();
    }

    /// Stops it if it runs, and starts it on the same port with the same data.
    pub fn restart(&mut self) {
        self.server.restart();
    }

    /// A frozen server keeps its connections and answers nothing, as one behind a cut cable does.
    pub fn freeze(&self, frozen: bool) {
        self.server.signal(if frozen { Signal::STOP } else { Signal::CONT });
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.server.log).unwrap()
    }
}

/// The broker of `scripts/kafka`. It takes some seconds of processor time to start.
pub struct Kafka {
    server: Server,
    _folder: TempDir,
}

impl Kafka {
    /// Each setting is a line of its `server.properties`.
    pub fn with(settings: &[&str]) -> Kafka {
        let (folder, [port, inner_port]) = (TempDir::new().unwrap(), [(); 2].map(|()| free_port()));
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/kafka"));
        command.arg(folder.path()).args([port, inner_port].map(|port| port.to_string())).args(settings);
        Kafka { server: Server::start(command, port, folder.path().join("log")), _folder: folder }
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    pub fn stop(&mut self) {
        self.server.stop();
    }

    /// Stops it if it runs, and starts it on the same port with the same data.
    pub fn restart(&mut self) {
        self.server.restart();
    }
}

/// Killing the script would leave its servers running.
impl Drop for Kafka {
    fn drop(&mut self) {
        if self.server.child.as_mut().is_some_and(|child| child.try_wait().is_ok_and(|status| status.is_none())) {
            self.server.stop();
        }
    }
}

/// It takes some seconds of processor time to start, so a test should make the most of one. `EDDYLINE_RABBITMQ` names the
/// folder of its programs.
pub struct Rabbit {
    server: Server,
    _name_server: Server,
    _folder: TempDir,
}

impl Rabbit {
    /// With the user `guest`, whose password is `guest`.
    pub fn start() -> Rabbit {
        Rabbit::with("")
    }

    /// `settings` are lines for `rabbitmq.conf`.
    pub fn with(settings: &str) -> Rabbit {
        let (folder, [port, names_port, cluster_port]) = (TempDir::new().unwrap(), [(); 3].map(|()| free_port()));
        let path = |name: &str| folder.path().join(name);
        // Erlang would otherwise start a name server that listens everywhere and outlives the test.
        let bin = env::var("EDDYLINE_RABBITMQ").unwrap_or_else(|_| "/usr/lib/rabbitmq/bin".into());
        let mut names = Command::new(program(&[&bin], "epmd"));
        names.args(["-address", "127.0.0.1", "-port", &names_port.to_string()]);
        let name_server = Server::start(names, names_port, path("epmd.log"));

        let common = format!("listeners.tcp.default = 127.0.0.1:{port}\ndisk_free_limit.absolute = 1MB");
        fs::write(path("rabbitmq.conf"), format!("{common}\n{settings}\n")).unwrap();
        fs::write(path("plugins"), "[].").unwrap();
        // Debian's `rabbitmq-server` on the path changes user and uses the system's folders.
        let mut command = Command::new(program(&[&bin], "rabbitmq-server"));
        command.env("PATH", format!("{bin}:{}", env::var("PATH").unwrap_or_default()));
        command.current_dir(&folder).env("HOME", folder.path()).envs([
            ("RABBITMQ_CONFIG_FILE", path("rabbitmq.conf")),
            ("RABBITMQ_CONF_ENV_FILE", path("no-env.conf")),
            ("RABBITMQ_ADVANCED_CONFIG_FILE", path("no-advanced.config")),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", path("plugins")),
            ("RABBITMQ_MNESIA_BASE", path("data")),
            ("RABBITMQ_LOG_BASE", path("logs")),
        ]);
        command.envs([
            ("RABBITMQ_NODENAME", "rabbit@localhost"),
            ("RABBITMQ_LOGS", "-"),
            ("RABBITMQ_DIST_PORT", &cluster_port.to_string()),
            ("ERL_EPMD_PORT", &names_port.to_string()),
            ("ERL_EPMD_ADDRESS", "127.0.0.1"),
            (
                "ERL_AFLAGS",
                "-kernel inet_dist_use_interface {127,0,0,1} +S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
            ),
            // With these two the script becomes the server, rather than its parent.
            ("RABBITMQ_ALLOW_INPUT", "1"),
            ("RABBITMQ_SERVER_START_ARGS", "-noinput"),
            // A consumer's timeout is otherwise looked for only once a minute. From 4.3 on, transient queues are denied.
            (
                "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS",
                "-rabbit channel_tick_interval 500 -rabbit permit_deprecated_features #{transient_nonexcl_queues=>false}",
            ),
        ]);
        Rabbit { server: Server::start(command, port, path("log")), _name_server: name_server, _folder: folder }
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// Stops it in good order, so that it saves what it holds.
    pub fn stop(&mut self) {
        self.server.stop();
    }

    /// Stops it if it runs, and starts it on the same port with the same data.
    pub fn restart(&mut self) {
        self.server.restart();
    }
}

/// It keeps alerts only in memory, and notifies no one.
pub struct Alertmanager {
    server: Server,
    _folder: TempDir,
}

impl Alertmanager {
    pub fn start() -> Alertmanager {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        fs::write(folder.path().join("config.yml"), "route: {receiver: none}\nreceivers: [{name: none}]\n").unwrap();
        let mut command = Command::new(env::var("EDDYLINE_ALERTMANAGER").unwrap_or("prometheus-alertmanager".into()));
        // Its port for other Alertmanagers would be open on every interface.
        command.current_dir(&folder).args([
            "--config.file=config.yml",
            "--storage.path=.",
            "--cluster.listen-address=",
        ]);
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        Alertmanager { server: Server::start(command, port, folder.path().join("log")), _folder: folder }
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    pub fn restart(&mut self) {
        self.server.restart();
    }
}

/// `smtp_server.py`, which says what `security` may be. It keeps its files in `folder`.
pub struct Smtp(Server);

impl Smtp {
    pub fn start(folder: &Path, security: &str) -> Smtp {
        let (mut command, port) = (python(), free_port());
        command.current_dir(folder).args(["-c", include_str!("smtp_server.py"), &port.to_string(), security]);
        Smtp(Server::start(command, port, folder.join("smtp.log")))
    }

    pub fn port(&self) -> u16 {
        self.0.port
    }
}

/// In one of `folders`, or else on the path.
fn program(folders: &[&str], name: &str) -> PathBuf {
    folders.iter().map(|folder| Path::new(folder).join(name)).find(|path| path.is_file()).unwrap_or_else(|| name.into())
}
