//! An emitted crate, built by plain cargo and used by a program outside this repository.

use std::fs;
use std::process::Command;

use crate::support::Server::*;
use crate::support::{Database, Job, Outcome, repository, target_folder};

fn cargo(job: &Job, folder: &str, arguments: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["run", "--quiet", "--"])
        .args(arguments)
        .current_dir(job.path(folder));
    cargo
        .env("CARGO_TARGET_DIR", target_folder().join("emitted"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

/// The block of this language in the manual's page, so that the page stays true.
fn from_manual(language: &str, nth: usize) -> String {
    let page = fs::read_to_string(repository().join("docs/library.md")).unwrap();
    page.split(&format!("```{language}\n"))
        .nth(nth + 1)
        .unwrap()
        .split("```")
        .next()
        .unwrap()
        .to_owned()
}

const FAULTS: &str = r#"
use the_job::item::Item;
use the_job::runtime::{Error, Loader, Result};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let item = |id, label| Item { id, label: Some(label) };
    assert_ne!(orders_job::PROGRAM.hash, filtered_job::PROGRAM.hash);
    let loader = Loader::new(&the_job::PROGRAM).set("sink.is_exactly_once", true).set("sink.table", "changed");
    let counts = loader.run(async |rows| {
        if rows.position() == 0 {
            for id in 1..=4 {
                rows.insert(&item(id, "first")).await?;
            }
            assert!(rows.insert(&item(9, "NUL \0")).await.is_err());
            rows.commit(4).await?;
            rows.insert(&item(8, "never")).await?;
            return Err(Error::failed("the program gives up"));
        }
        rows.update(&item(1, "first"), &item(5, "moved")).await?;
        rows.insert(&item(2, "again")).await?;
        rows.delete(&item(3, "first")).await
    });
    assert_eq!(counts.await?.read, 8);
    Ok(())
}
"#;

#[test]
fn it_runs_as_a_binary_and_takes_a_programs_own_rows() {
    let (source, target) = (
        Database::with_items(Postgres, "(0, 'a')"),
        Database::new(Postgres),
    );
    let job = Job::copy(&source, "item", &target).env("job.name", "orders");
    job.sinkc("emit", &["-o", "orders"]).succeeds();
    let password = &Postgres.login().password;
    Outcome::of(
        cargo(&job, "orders", &[])
            .env("SINKC_SOURCE_PASSWORD", password)
            .env("SINKC_SINK_PASSWORD", password),
    )
    .copies(1);
    target.assert_copy_of(&source, "item");

    // From the source, this job would take the label undecoded.
    let other = Database::new(Postgres);
    let filtered = Job::copy(&source, "item", &other)
        .env("job.name", "filtered")
        .sql("select * from item where id > 0");
    filtered
        .sinkc("emit", &["-o", job.path("filtered").to_str().unwrap()])
        .succeeds();

    // The emitted lockfile keeps the versions, and so the crates that were just built.
    let manifest =
        from_manual("toml", 0) + "filtered-job = { path = \"../filtered\" }\n[workspace]\n";
    job.save("own/Cargo.toml", manifest).save(
        "own/Cargo.lock",
        fs::read(job.path("orders/Cargo.lock")).unwrap(),
    );
    let login = Postgres.login();
    let url = target.url().replace("jdbc:", "");
    let run = |main: &str| {
        Outcome::of(
            cargo(job.save("own/src/main.rs", main), "own", &[])
                .env("DATABASE_URL", &url)
                .env("PGUSER", &login.user)
                .env("PGPASSWORD", password)
                .env("SINKC_SINK_PASSWORD", password),
        )
    };
    run(&from_manual("rust", 1)).succeeds().prints(&["100000"]);
    target.assert_rows(
        "SELECT count(*), max(label) FROM item WHERE id > 0",
        &["100000|row 99999"],
    );

    run(&from_manual("rust", 2))
        .succeeds()
        .prints(&["2 Some(\"pears\")"]);
    target.assert_rows(
        "SELECT label FROM item WHERE id IN (1, 2) ORDER BY id",
        &["apples", "pears"],
    );

    for (name, target) in [("orders_job", &target), ("filtered_job", &other)] {
        let main = FAULTS.replace("the_job", name);
        run(&main).fails().names(&["gives up"]);
        assert_eq!(target.count("changed"), 4);
        run(&main).succeeds();
        target.assert_table("changed", &["2|again", "4|first", "5|moved"]);
    }
}
