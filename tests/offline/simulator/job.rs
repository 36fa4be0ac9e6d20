//! A job's steps in the pipeline's order, with numbered rows. The decisions are the runtime's own.

use sinkc_connector::commit::Verb;
use sinkc_engine::checkpoint::protocol::{Process, World};
use sinkc_model::Result;
use sinkc_model::checkpoint::{Phase, Record, Site, admit};
use sinkc_model::error::ErrorKind;

use super::Bug;
use super::cluster::Client;

pub const ROWS: u64 = 6;

#[derive(Clone, Copy)]
pub struct Shape {
    pub sites: usize,
    pub writers: usize,
    /// Without it, one site and one writer hold the decision.
    pub has_xa: bool,
    /// Without a save mode that empties the target, a run that wrongly starts over shows.
    pub appends: bool,
}

pub async fn run(
    mut process: Process,
    mut client: Client,
    shape: Shape,
    retries: u8,
) -> Result<()> {
    let mut outcome = attempt(&mut process, &mut client, shape).await;
    for _ in 0..retries {
        if outcome
            .as_ref()
            .is_err_and(|error| error.kind != ErrorKind::Failed)
        {
            outcome = attempt(&mut process, &mut client, shape).await;
        }
    }
    if outcome.is_err() {
        client.disconnect();
        let _ = process.give_up(&mut client).await;
    }
    outcome
}

impl Client {
    /// The server may not notice for a long time.
    fn disconnect(&mut self) {
        (self.branches, self.holder) = Default::default();
    }

    async fn connect(&mut self, site: usize, record: &Record) -> Result<u64> {
        let session = self.join(site, record.token).await?;
        if self.bug != Some(Bug::WritesWithoutCheckingTheEpoch) {
            admit(record, self.load().await?.as_ref())?;
        }
        Ok(session)
    }
}

async fn attempt(process: &mut Process, client: &mut Client, shape: Shape) -> Result<()> {
    let record = |process: &Process| process.record().cloned().unwrap_or_default();
    client.disconnect();
    process.start(client).await?;
    if record(process).run.phase == Phase::Done {
        return Ok(());
    }
    let site = |index: usize| Site {
        sink: index.to_string(),
        database: None,
        has_branches: shape.has_xa,
        place: String::new(),
    };
    process
        .enlist(client, (0..shape.sites).map(site).collect())
        .await?;
    let run = client.run;
    if record(process).run.phase == Phase::Preparing {
        for site in 0..shape.sites {
            let session = client.connect(site, &record(process)).await?;
            let save_mode = client.at(site, move |database| {
                database.session(session)?;
                database.table.retain(|row| row.0 != run || shape.appends);
                Ok(())
            });
            save_mode.await?;
        }
        process
            .checkpoint(client, Vec::new(), |run| run.phase = Phase::Loading)
            .await?;
    }
    let mut sessions = Vec::new();
    for at in 0..shape.sites * shape.writers {
        sessions.push(client.connect(at / shape.writers, &record(process)).await?);
    }
    while record(process).run.counts.read < ROWS {
        load(process, client, shape, &sessions).await?;
    }
    process
        .checkpoint(client, Vec::new(), |run| run.phase = Phase::Indexing)
        .await?;
    process.tidy(client).await?;
    process
        .checkpoint(client, Vec::new(), |run| run.phase = Phase::Done)
        .await
}

/// Writes a few rows, and takes a checkpoint.
async fn load(
    process: &mut Process,
    client: &mut Client,
    shape: Shape,
    sessions: &[u64],
) -> Result<()> {
    let (record, mut rng) = (
        process.record().cloned().unwrap(),
        client.cluster.borrow_mut().rng.fork(),
    );
    let (run, start) = (client.run, record.run.counts.read);
    let end = ROWS.min(start + rng.u64(..4));
    for (number, site) in (start..end).flat_map(|row| (0..shape.sites).map(move |site| (row, site)))
    {
        let writer = rng.usize(..shape.writers);
        let session = sessions[site * shape.writers + writer];
        let write = client.at(site, move |database| {
            database.session(session)?.uncommitted.push((run, number));
            Ok(())
        });
        write.await?;
        if shape.has_xa {
            client
                .branches
                .insert(record.next_branch(site, writer), session);
        } else {
            client.holder = Some(session);
        }
    }
    let branches: Vec<_> = client.branches.keys().copied().collect();
    let outcome = process
        .checkpoint(client, branches.clone(), |run| run.counts.read = end)
        .await;
    if outcome.is_err() && client.bug == Some(Bug::RollsBackWhenInDoubt) {
        for xid in branches {
            let _ = client
                .end(&record.sites[xid.site], xid, Verb::RollBack)
                .await;
        }
    }
    client.disconnect();
    outcome
}
