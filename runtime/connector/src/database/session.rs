//! The statements that every part of a connection runs.

use async_trait::async_trait;
use sinkc_model::Result;

/// A small result, with its values as text.
pub type TextRows = Vec<Vec<Option<String>>>;

#[async_trait]
pub trait SqlSession: Send {
    /// The first call: runs the statements that every session of the dialect starts with.
    async fn set_up(&mut self, statements: &[String]) -> Result<()> {
        for statement in statements {
            self.execute(statement).await?;
        }
        Ok(())
    }

    /// Runs one or more statements.
    async fn execute(&mut self, sql: &str) -> Result<()>;

    /// Runs them in a transaction of their own.
    async fn execute_together(&mut self, statements: &[String]) -> Result<()> {
        self.begin().await?;
        for statement in statements {
            self.execute(statement).await?;
        }
        self.commit().await
    }

    /// Runs one statement, and returns how many rows it matched.
    async fn modify(&mut self, sql: &str) -> Result<u64>;

    async fn query(&mut self, sql: &str) -> Result<TextRows>;

    /// Runs many queries, which a connector may send at once, and adds the result of each to `results`.
    /// After a failure, that has the results of those that ran.
    async fn query_each(&mut self, queries: &[String], results: &mut Vec<TextRows>) -> Result<()> {
        for sql in queries {
            results.push(self.query(sql).await?);
        }
        Ok(())
    }

    /// Fails unless the server still answers.
    async fn ping(&mut self) -> Result<()> {
        self.execute("SELECT 1").await
    }

    /// Equal for two connections that reach the same tables by the same names.
    async fn server_identity(&mut self) -> Result<String>;

    /// This, like setting or releasing a savepoint, may wait for the next request, which then fails
    /// in its place.
    async fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN").await
    }

    async fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT").await
    }

    async fn roll_back(&mut self) -> Result<()> {
        self.execute("ROLLBACK").await
    }

    /// What the server calls this connection. `None` where there is no server.
    async fn session(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// False if the session is gone, or waits for its client.
    async fn is_working_for(&mut self, _session: u64) -> Result<bool> {
        Ok(true)
    }

    /// The lock that it waits for and who holds that, as the end of a sentence.
    async fn blocker_of(&mut self, _session: u64) -> Result<Option<String>> {
        Ok(None)
    }

    /// Asks the server to end it, if it is still there.
    async fn end_session(&mut self, _session: u64) -> Result<()> {
        Ok(())
    }
}
