//! Runs one split's query on a connection of its source.

use sinkc_connector::async_trait;
use sinkc_connector::buffer::RowBuffer;
use sinkc_connector::database::Read;
use sinkc_connector::source::SplitReader;
use sinkc_model::Result;
use sinkc_model::checkpoint::SplitOffset;
use sinkc_model::schema::Type;

use super::server::Server;
use super::splits::Select;

pub struct SelectReader {
    pub server: Server,
    pub select: Select,
    pub types: Vec<Type>,
    /// The job also writes to the database that it reads.
    pub shares_database: bool,
}

#[async_trait]
impl SplitReader for SelectReader {
    async fn read(self: Box<Self>, rows: &mut RowBuffer) -> Result<()> {
        let Self {
            server,
            select: Select { sql, order, .. },
            types,
            shares_database,
        } = *self;
        let key = Vec::from_iter(order.into_iter().map(|at| (at, types[at].clone())));
        let connector = server.remote.connector;
        if !key.is_empty() {
            rows.track(move |chunk, _| {
                let last = chunk.rows().next_back()?;
                let texts = key
                    .iter()
                    .map(|(at, ty)| connector.key_text(ty, last.cell(*at)?));
                texts.collect::<Option<_>>().map(SplitOffset::Key)
            });
        }
        let mut connection = server.reader().await?;
        connection
            .read(
                &Read {
                    sql: &sql,
                    types: &types,
                    shares_database,
                },
                rows,
            )
            .await?;
        server.idle.lock().await.push(connection);
        rows.finish().await
    }
}
