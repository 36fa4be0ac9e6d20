//! The process's one JVM.

use std::sync::OnceLock;

use jni::{InitArgsBuilder, JavaVM};
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result};

use super::api::{ClassLoader, Level, LogManager, Thread};
use super::object::{DESCRIBE, ENV};
use super::thrown::describe;

const OPTIONS: [&str; 7] = [
    // SIGINT and SIGTERM stay the job's.
    "-Xrs",
    // `java.sql` passes wall-clock times through this zone, so it must skip and repeat none.
    "-Duser.timezone=UTC",
    // The heap then grows only for objects that live, and not for garbage.
    "-XX:+UseSerialGC",
    "-Xms48m",
    "-Xmn32m",
    "-XX:-UsePerfData",
    // For drivers that read Apache Arrow.
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
];

/// Lets this thread call Java until it ends. The first call's `class_path` holds for all.
pub fn attach(class_path: impl FnOnce() -> String) -> Result<()> {
    static VM: OnceLock<Result<JavaVM>> = OnceLock::new();
    let vm = VM
        .get_or_init(|| start(&class_path()))
        .as_ref()
        .map_err(Error::clone)?;
    DESCRIBE.get_or_init(|| describe);
    ENV.set(
        vm.attach_current_thread_as_daemon()
            .map_err(Error::failed)?
            .get_raw(),
    );
    // Some drivers tell of each connection that they open.
    LogManager::getLogManager()?
        .getLogger("")?
        .setLevel(&Level::parse("WARNING")?)?;
    // Drivers find their plugins through it, and a native thread has none.
    Thread::currentThread()?.setContextClassLoader(&ClassLoader::getSystemClassLoader()?)
}

fn start(class_path: &str) -> Result<JavaVM> {
    let class_path = format!("-Djava.class.path={class_path}");
    let builder = InitArgsBuilder::new()
        .ignore_unrecognized(true)
        .option(&class_path);
    let arguments = OPTIONS
        .into_iter()
        .fold(builder, InitArgsBuilder::option)
        .build();
    JavaVM::new(arguments.map_err(Error::failed)?).map_err(|error| {
        let message = format_args!(
            "a JDBC driver needs Java, which did not start ({error}). Install Java 8 or later, and \
             put it on PATH or name its folder in JAVA_HOME"
        );
        Error::new(ErrorKind::NoDriver, message)
    })
}
