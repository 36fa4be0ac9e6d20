//! The servers that `tests/servers.py` started.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{env, fs};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Server {
    Postgres,
    Postgres95,
    /// It prepares no transactions.
    PostgresAwkward,
    Mysql,
    /// No LOAD DATA LOCAL, no strict mode, no backslash escapes, latin1 and small packets.
    MysqlAwkward,
    Mariadb,
    MariadbAwkward,
    /// These three sync their commits, and may be killed by the test that has reserved them.
    PostgresFragile,
    MysqlFragile,
    MariadbFragile,
    /// It folds the case of names, and as a replica does not log what it applies.
    MariadbPlain,
    /// In front of `Postgres`, in transaction mode.
    Pgbouncer,
    /// These stand in for databases that cannot be had. Only the last is read without a driver.
    H2,
    Hsqldb,
    Derby,
    Avatica,
    Fakesnow,
    Seekdb,
    Sqlite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Postgres,
    Mysql,
    Sqlite,
}

#[derive(Deserialize)]
pub struct Login {
    pub port: u16,
    pub user: String,
    /// Has the same password, and is refused without TLS.
    pub tls_user: String,
    pub password: String,
    pub home: PathBuf,
}

#[derive(Deserialize)]
struct Manifest {
    tls: PathBuf,
    java: PathBuf,
    jars: PathBuf,
    python: PathBuf,
    servers: HashMap<Server, Login>,
}

impl Server {
    pub fn family(self) -> Family {
        match self {
            Self::Postgres
            | Self::Postgres95
            | Self::PostgresAwkward
            | Self::PostgresFragile
            | Self::Pgbouncer => Family::Postgres,
            Self::Sqlite => Family::Sqlite,
            _ => Family::Mysql,
        }
    }

    /// The product's name in a JDBC URL.
    pub fn scheme(self) -> &'static str {
        match (self, self.family()) {
            (
                Self::Mariadb | Self::MariadbAwkward | Self::MariadbFragile | Self::MariadbPlain,
                _,
            ) => "mariadb",
            (_, Family::Mysql) => "mysql",
            (_, Family::Postgres) => "postgresql",
            (_, Family::Sqlite) => "sqlite",
        }
    }

    pub fn driver(self) -> &'static str {
        match self.scheme() {
            "postgresql" => "org.postgresql.Driver",
            "mysql" => "com.mysql.cj.jdbc.Driver",
            "mariadb" => "org.mariadb.jdbc.Driver",
            _ => "org.sqlite.JDBC",
        }
    }

    /// For a test that kills a fragile server, or uses the binlog of an awkward one.
    pub fn reserve(self) -> MutexGuard<'static, ()> {
        static LOCKS: [Mutex<()>; Server::Sqlite as usize] = [const { Mutex::new(()) }; _];
        LOCKS[self as usize]
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn control(self, action: &str) {
        let name = serde_json::to_value(self).unwrap();
        let mut command = std::process::Command::new("python3");
        command.arg(super::repository().join("tests/servers.py"));
        command
            .args([action, name.as_str().unwrap()])
            .arg(manifest_path());
        assert!(command.status().unwrap().success());
    }

    pub fn login(self) -> &'static Login {
        &manifest().servers[&self]
    }

    pub fn address(self) -> String {
        format!("127.0.0.1:{}", self.login().port)
    }

    /// A URL that names no database.
    pub fn url(self) -> String {
        format!("jdbc:{}://{}", self.scheme(), self.address())
    }
}

pub fn passwords() -> impl Iterator<Item = &'static str> {
    let servers = has_servers().then(|| manifest().servers.values());
    servers.into_iter().flatten().map(|login| &*login.password)
}

/// The conformance suite needs none for a database that it is given.
fn has_servers() -> bool {
    env::var_os("SINKC_CONFORM").is_none()
}

/// The JDK's folder, unless it is the one on PATH.
pub fn java_home() -> Option<PathBuf> {
    let own = has_servers().then(|| manifest().java.clone());
    own.or(env::var_os("JAVA_HOME").map(PathBuf::from))
}

/// By its artifact's name.
pub fn jar(name: &str) -> String {
    format!("{}/{name}.jar", manifest().jars.display())
}

/// The one that has sqlfluff.
pub fn python() -> std::process::Command {
    std::process::Command::new(&manifest().python)
}

pub fn tls_file(name: &str) -> String {
    manifest().tls.join(name).display().to_string()
}

fn manifest() -> &'static Manifest {
    static MANIFEST: OnceLock<Manifest> = OnceLock::new();
    MANIFEST.get_or_init(|| {
        let path = manifest_path();
        let text = fs::read_to_string(&path)
            .unwrap_or_else(|error| panic!("no servers are up ({path:?}: {error}); use tests/run"));
        serde_json::from_str(&text).unwrap()
    })
}

fn manifest_path() -> PathBuf {
    if let Some(path) = env::var_os("SINKC_SERVERS") {
        return path.into();
    }
    let in_checkout = super::repository().join(".servers");
    let folder = env::var_os("SINKC_SERVERS_DIR").map_or(in_checkout, PathBuf::from);
    folder.join("servers.json")
}
