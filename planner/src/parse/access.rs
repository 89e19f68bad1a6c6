//! Reads the statements about roles and grants.

use std::fmt;

use datafusion_sql::sqlparser::tokenizer::Token;
use wimble_sql::privilege::Privilege;
use wimble_sql::{Result, SqlError, bail, error};

use super::reader::Reader;
use super::{Name, ObjectKind, lexer};

#[derive(Clone, Debug)]
pub enum AccessChange {
    CreateRole {
        name: String,
        options: RoleOptions,
    },
    AlterRole {
        role: RoleName,
        options: RoleOptions,
    },
    RenameRole {
        role: RoleName,
        to: String,
    },
    DropRoles {
        roles: Vec<RoleName>,
        if_exists: bool,
    },
    Membership {
        grants: bool,
        roles: Vec<RoleName>,
        members: Vec<RoleName>,
    },
    /// With no `privileges`, all.
    Privileges {
        grants: bool,
        privileges: Vec<Privilege>,
        on: GrantedOn,
        names: Vec<Vec<Name>>,
        roles: Vec<RoleName>,
    },
    SetOwner {
        kind: ObjectKind,
        name: Vec<Name>,
        if_exists: bool,
        owner: RoleName,
    },
}

#[derive(Clone, Debug)]
pub enum RoleName {
    Named(String),
    Current,
    Session,
    Public,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrantedOn {
    Database,
    Plugin,
    Schema,
    TablesInSchema,
    Table,
    Role,
}

/// `None` leaves an attribute as it is.
#[derive(Clone, Debug, Default)]
pub struct RoleOptions {
    pub is_admin: Option<bool>,
    pub can_login: Option<bool>,
    pub inherits: Option<bool>,
    pub password: Option<Password>,
    pub valid_until: Option<String>,
    pub member_of: Vec<RoleName>,
    pub members: Vec<RoleName>,
}

/// It is empty for `PASSWORD NULL`.
#[derive(Clone)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(super::MASK)
    }
}

impl AccessChange {
    pub(super) fn command(&self) -> String {
        match self {
            Self::CreateRole { .. } => "CREATE ROLE".into(),
            Self::AlterRole { .. } | Self::RenameRole { .. } => "ALTER ROLE".into(),
            Self::DropRoles { .. } => "DROP ROLE".into(),
            Self::Membership { grants, .. } => if *grants { "GRANT ROLE" } else { "REVOKE ROLE" }.into(),
            Self::Privileges { grants, .. } => if *grants { "GRANT" } else { "REVOKE" }.into(),
            Self::SetOwner { kind, .. } => format!("ALTER {}", kind.name().to_uppercase()),
        }
    }
}

impl Reader<'_, '_> {
    /// Gives `None`, having read nothing, for any other statement.
    pub fn access_change(&mut self) -> Result<Option<AccessChange>> {
        if let Some(grants) = self.choose([("grant", true), ("revoke", false)]) {
            return self.grant(grants).map(Some);
        }
        let is_mapping = lexer::is_word(self.peek(2), &["mapping"]) && lexer::is_word(self.peek(3), &["for", "if"]);
        if is_mapping || !lexer::is_word(self.peek(1), &["role", "user", "group"]) {
            return Ok(None);
        }
        let Some(verb) = self.eat_any(&["create", "alter", "drop"]) else { return Ok(None) };
        let is_user = self.eat_any(&["role", "user", "group"]) == Some("user");
        Ok(Some(match verb {
            "create" => {
                let (name, mut options) = (self.plain_name()?.identifier(), self.role_options(true)?);
                options.can_login.get_or_insert(is_user);
                AccessChange::CreateRole { name, options }
            }
            "alter" => {
                let role = self.role_name()?;
                self.refuse_any(&["SET", "RESET", "IN DATABASE", "ADD USER", "DROP USER"])?;
                match self.after("rename to", Self::plain_name)? {
                    Some(to) => AccessChange::RenameRole { role, to: to.identifier() },
                    None => AccessChange::AlterRole { role, options: self.role_options(false)? },
                }
            }
            _ => {
                let if_exists = self.eat("if exists");
                AccessChange::DropRoles { roles: self.list(Self::role_name)?, if_exists }
            }
        }))
    }

    pub fn role_name(&mut self) -> Result<RoleName> {
        use RoleName::*;
        if let Some(role) =
            self.choose([("current_user", Current), ("current_role", Current), ("session_user", Session)])
        {
            return Ok(role);
        }
        let name = self.plain_name()?.identifier();
        Ok(if name == "public" { Public } else { Named(name) })
    }

    fn role_options(&mut self, is_new: bool) -> Result<RoleOptions> {
        fn once<T>(option: &mut Option<T>, value: T) -> Result<()> {
            option.replace(value).map_or(Ok(()), |_| Err(error!(SYNTAX_ERROR, "conflicting or redundant options")))
        }
        let mut options = RoleOptions::default();
        self.eat("with");
        while !self.at_end() {
            if self.eat_any(&["nocreatedb", "nocreaterole", "noreplication", "nobypassrls"]).is_some() {
                continue;
            }
            self.refuse_any(&["CREATEDB", "CREATEROLE", "REPLICATION", "BYPASSRLS", "CONNECTION LIMIT", "ADMIN"])?;
            if let Some(is_admin) = self.choose([("superuser", true), ("nosuperuser", false)]) {
                once(&mut options.is_admin, is_admin)?;
            } else if let Some(can_login) = self.choose([("login", true), ("nologin", false)]) {
                once(&mut options.can_login, can_login)?;
            } else if let Some(inherits) = self.choose([("inherit", true), ("noinherit", false)]) {
                once(&mut options.inherits, inherits)?;
            } else if self.eat_any(&["password", "encrypted password"]).is_some() {
                once(&mut options.password, Password(if self.eat("null") { String::new() } else { self.string()? }))?;
            } else if self.eat("valid until") {
                once(&mut options.valid_until, self.string()?)?;
            } else if is_new && self.eat_any(&["in role", "in group"]).is_some() {
                options.member_of.extend(self.list(Self::role_name)?);
            } else if is_new && self.eat_any(&["role", "user"]).is_some() {
                options.members.extend(self.list(Self::role_name)?);
            } else {
                return Err(self.unexpected());
            }
        }
        Ok(options)
    }

    fn grant(&mut self, grants: bool) -> Result<AccessChange> {
        self.refuse_any(&["GRANT OPTION FOR", "ADMIN OPTION FOR", "INHERIT OPTION FOR", "SET OPTION FOR"])?;
        let is_all = self.eat_any(&["all privileges", "all"]).is_some();
        let words =
            if is_all { Vec::new() } else { self.list(|reader| Ok(Name::from(&reader.ident()?).identifier()))? };
        if self.peek(0) == &Token::LParen {
            return Err(SqlError::unsupported("a grant on columns").hint("Grant SELECT on a view of them."));
        }
        if !is_all && !self.at("on") {
            let roles = words.into_iter().map(RoleName::Named).collect();
            return Ok(AccessChange::Membership { grants, roles, members: self.grantees(grants)? });
        }
        self.expect("on")?;
        let (on, names) = (self.granted_on()?, self.list(Self::object_name)?);
        let mut privileges = Vec::new();
        for word in words {
            let Some(privilege) = Privilege::named(&word) else {
                bail!(SYNTAX_ERROR, "unrecognized privilege type \"{word}\"");
            };
            privileges.push(privilege);
        }
        Ok(AccessChange::Privileges { grants, privileges, on, names, roles: self.grantees(grants)? })
    }

    fn granted_on(&mut self) -> Result<GrantedOn> {
        use GrantedOn::*;
        // These words are not reserved, so each may be a table's name.
        if matches!(self.peek(1), Token::Period | Token::Comma) || lexer::is_word(self.peek(1), &["to", "from"]) {
            return Ok(Table);
        }
        let kind = self.choose([
            ("database", Database),
            ("plugin", Plugin),
            ("storage", Plugin),
            ("schema", Schema),
            ("all tables in schema", TablesInSchema),
            ("table", Table),
            ("view", Table),
            ("role", Role),
        ]);
        kind.ok_or_else(|| SqlError::unsupported("a grant on anything but a database, plugin, schema, table or role"))
    }

    fn grantees(&mut self, grants: bool) -> Result<Vec<RoleName>> {
        self.expect(if grants { "to" } else { "from" })?;
        let roles = self.list(|reader| {
            reader.eat("group");
            reader.role_name()
        })?;
        self.refuse_any(&["WITH GRANT OPTION", "WITH ADMIN", "WITH INHERIT", "WITH SET", "GRANTED BY"])?;
        // No grant depends on another.
        if !grants {
            self.eat_any(&["cascade", "restrict"]);
        }
        Ok(roles)
    }
}
