//! A database, and the way to it.

use std::time::Duration;

use sinkc_model::checkpoint::Xid;
use sinkc_model::database::{Database, Home};
use sinkc_model::schema::{Column, Type};
use sinkc_model::{Error, Result};
use tokio::time::timeout;

use super::connection::Connection;
use super::connector::{Connector, Purpose};
use super::limit::Limit;
use crate::commit::Verb;
use crate::endpoint::Endpoint;

/// For all of a URL's hosts together. Each has its own `connectTimeout`.
const LONGEST_CONNECT: Duration = Duration::from_secs(300);

/// A kind of database that the job can reach.
#[derive(Clone)]
pub struct Driver {
    pub database: Database,
    pub connector: &'static dyn Connector,
}

impl Driver {
    pub fn at(&self, endpoint: Endpoint) -> Remote {
        Remote {
            database: self.database.clone(),
            connector: self.connector,
            endpoint,
        }
    }

    /// The expression that reads a column as `ty`, where its name alone does not.
    pub fn select(&self, column: &Column, ty: &Type) -> Option<String> {
        let Some(profile) = &self.database.profile else {
            return self.connector.select(column, ty);
        };
        let mut selects = profile.selects.iter();
        let (_, sql) =
            selects.find(|(key, _)| *key == ty.writer() || column.native.ends_with(*key))?;
        Some(sql.replace('#', &self.database.syntax.name(&column.name)))
    }
}

#[derive(Clone)]
pub struct Remote {
    pub database: Database,
    pub connector: &'static dyn Connector,
    pub endpoint: Endpoint,
}

impl Remote {
    pub async fn connect(&self, purpose: Purpose) -> Result<Box<dyn Connection>> {
        let connection = self.connect_unwatched(purpose).await?;
        let watched = super::watch::watched(connection, self, purpose);
        within(self.endpoint.patience, watched).await
    }

    /// The database that the URL names, or that replaces it.
    pub fn database_name(&self) -> Option<String> {
        let endpoint = &self.endpoint;
        match self.database.home() {
            Home::Fixed => None,
            Home::Path => endpoint.database_name(),
            Home::Property(name) => endpoint.database.clone().or(endpoint.property(name)),
        }
    }

    pub fn logical_type(&self, column: &Column) -> Type {
        self.connector.logical_type(&self.database.familiar(column))
    }

    /// What `target` asks of values of type `source`, if it is to keep them as they are.
    pub fn limits(&self, source: &Type, target: &Column) -> Vec<Limit> {
        let mut limits = self
            .connector
            .limits(source, &self.database.familiar(target));
        let has_no_empty = self
            .database
            .profile
            .as_ref()
            .is_some_and(|own| own.empty_is_null);
        if has_no_empty
            && matches!(
                source,
                Type::Text(_) | Type::Bytes(_) | Type::Opaque | Type::Any
            )
        {
            limits.push(Limit::NotEmpty);
        }
        limits
    }

    pub fn merges_texts(&self, column: &Column) -> bool {
        match &self.database.profile {
            Some(own) => own.merges_texts && matches!(self.logical_type(column), Type::Text(_)),
            None => self.connector.merges_texts(column),
        }
    }

    /// Takes a step in the life of an XA branch.
    pub async fn branch(&self, on: &mut dyn Connection, verb: Verb, xid: Xid) -> Result<()> {
        let xid = xid.to_string();
        match self.connector.branch_sql(verb, &xid) {
            Some(sql) => on.execute(&sql).await,
            None => on.branch(verb, &xid).await,
        }
    }

    pub(super) async fn connect_unwatched(&self, purpose: Purpose) -> Result<Box<dyn Connection>> {
        let opening = self.connector.connect(self, purpose);
        let mut connection = within(LONGEST_CONNECT, opening).await?;
        within(
            self.endpoint.patience,
            connection.set_up(&self.database.session),
        )
        .await?;
        Ok(connection)
    }
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(limit, work)
        .await
        .unwrap_or_else(|_| Err(Error::silence(limit)))
}
