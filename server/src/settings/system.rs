//! The values that `ALTER SYSTEM` gives, which stand between a setting's default and a session's own value.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_sql::{Result, bail};

use super::table::{self, Setting};
use super::{Settings, TRANSACTION_MODES, Values, unrecognized};
use crate::database::{Change, Kind, Objects};

/// Settings that describe one session.
const PERSONAL: [&str; 3] = ["application_name", "role", "session_authorization"];

#[derive(Serialize, Deserialize)]
struct SystemValue(String);

impl Kind for SystemValue {
    const NAME: &'static str = "option";
}

/// Whether `ALTER SYSTEM` can give it a value.
pub fn is_alterable(Setting { name, kind, .. }: &Setting) -> bool {
    !matches!(kind, super::Kind::ReadOnly)
        && !PERSONAL.contains(name)
        && TRANSACTION_MODES.iter().all(|(mode, _)| mode != name)
}

/// With no name it resets every setting, and with no value it resets one.
pub fn alter_system(objects: &Objects, name: Option<&str>, value: Option<&str>) -> Result<Vec<Change>> {
    let Some(name) = name else {
        let altered = objects.entries::<SystemValue>()?.into_iter();
        return Ok(altered.map(|(name, _)| objects.define::<SystemValue>(name, None)).collect());
    };
    let setting @ Setting { name, kind, .. } = table::find(name).ok_or_else(|| unrecognized(name))?;
    if !is_alterable(setting) {
        bail!(CANT_CHANGE_RUNTIME_PARAM, "parameter \"{name}\" cannot be changed");
    }
    let value = value.map(|value| kind.normalize(name, value).map(SystemValue)).transpose()?;
    if value.is_none() && objects.entry::<SystemValue>(name)?.is_none() {
        return Ok(Vec::new());
    }
    Ok(vec![objects.define(name, value.as_ref())])
}

impl Settings {
    /// Takes the system's values from the catalog, if it has changed.
    pub fn follow(&mut self, objects: &Objects) -> Result<()> {
        if self.system_version != Some(objects.version) {
            let values = objects.entries::<SystemValue>()?.into_iter();
            let values: Values = Arc::new(values.map(|(name, value)| (name.into(), value.0.clone())).collect());
            if values != self.system {
                self.system = values;
            }
            self.system_version = Some(objects.version);
        }
        Ok(())
    }

    /// `SESSION`, `SYSTEM` or `BOOT`: where its value comes from, in Drill's words.
    pub fn origin(&self, setting: &Setting) -> &'static str {
        match [&self.values.current, &self.system].map(|values| values.contains_key(setting.name)) {
            [true, _] => "SESSION",
            [_, true] => "SYSTEM",
            _ => "BOOT",
        }
    }
}
