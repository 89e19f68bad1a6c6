//! The statements that manage storage plugins.

use wimble_sql::Result;

use super::Statement;
use super::reader::Reader;

#[derive(Clone, Debug)]
pub enum StorageAction {
    /// With Drill's JSON.
    Create {
        config: String,
        or_replace: bool,
    },
    SetEnabled(bool),
    Drop {
        if_exists: bool,
    },
}

impl StorageAction {
    pub fn command(&self) -> &'static str {
        match self {
            Self::Create { .. } => "CREATE STORAGE",
            Self::SetEnabled(_) => "ALTER STORAGE",
            Self::Drop { .. } => "DROP STORAGE",
        }
    }
}

impl Reader<'_, '_> {
    pub fn create_storage(&mut self, or_replace: bool) -> Result<Statement> {
        let name = self.name()?;
        self.expect("config")?;
        Ok(Statement::Storage { name, action: StorageAction::Create { config: self.string()?, or_replace } })
    }

    pub fn alter_storage(&mut self) -> Result<Statement> {
        let name = self.name()?;
        let enabled = self.choose([("enable", true), ("disable", false)]).ok_or_else(|| self.unexpected())?;
        Ok(Statement::Storage { name, action: StorageAction::SetEnabled(enabled) })
    }

    pub fn drop_storage(&mut self) -> Result<Statement> {
        let action = StorageAction::Drop { if_exists: self.eat("if exists") };
        Ok(Statement::Storage { name: self.name()?, action })
    }
}
