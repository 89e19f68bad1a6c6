//! A created function as the system catalogs show it.

use wimble_planner::function::{Body, Parameter, Returns, Stability};
use wimble_sql::session::FunctionText;
use wimble_sql::{Field, Type, quote_ident};

use super::Definition;
use crate::catalog::Scope;

/// With their OIDs. PostgreSQL has the first two.
pub const LANGUAGES: [(u32, &str); 4] = [(12, "internal"), (14, "sql"), (9001, "wasm"), (9002, "hive")];

const RECORD: u32 = 2249;
const ANY: u32 = 2276;

fn quote_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Definition {
    pub fn language_oid(&self) -> u32 {
        LANGUAGES.iter().find(|(_, name)| *name == self.function.body.language()).expect("each is listed").0
    }

    pub fn result_oid(&self) -> u32 {
        match &self.function.returns {
            Returns::Value(ty) | Returns::Set(ty) | Returns::Aggregate(ty) => ty.oid(),
            Returns::Table(fields) => match &fields[..] {
                [only] => only.ty.oid(),
                _ => RECORD,
            },
            Returns::Inferred => ANY,
        }
    }

    /// As `pg_proc.prosrc` has it.
    pub fn source(&self) -> &str {
        match &self.function.body {
            Body::Sql { is_standard: true, .. } => "",
            Body::Sql { query: text, .. } | Body::Wasm { export: text } | Body::Hive { class: text } => text,
        }
    }

    pub fn arguments_text(&self, with_defaults: bool) -> String {
        let spell = |Parameter { name, ty, default }: &Parameter| {
            let default = default.as_ref().filter(|_| with_defaults).map(|default| format!("DEFAULT {default}"));
            Vec::from_iter([name.as_deref().map(quote_ident), Some(ty.name()), default].into_iter().flatten()).join(" ")
        };
        match self.function.returns {
            Returns::Inferred => "VARIADIC \"any\"".into(),
            _ => self.function.parameters.iter().map(spell).collect::<Vec<_>>().join(", "),
        }
    }

    pub fn result_text(&self) -> String {
        let column = |Field { name, ty }: &Field| format!("{} {}", quote_ident(name), ty.name());
        match &self.function.returns {
            Returns::Value(ty) | Returns::Aggregate(ty) => ty.name(),
            Returns::Set(ty) => format!("SETOF {}", ty.name()),
            Returns::Table(fields) => format!("TABLE({})", fields.iter().map(column).collect::<Vec<_>>().join(", ")),
            Returns::Inferred => "\"any\"".into(),
        }
    }

    /// As `regprocedure` prints it.
    pub fn signature(&self) -> String {
        let types: Vec<_> = self.function.parameter_types().map(Type::name).collect();
        format!("{}({})", quote_ident(&self.function.name), types.join(","))
    }

    pub fn text(&self, part: FunctionText, scope: &Scope) -> Option<String> {
        match (part, &self.function.body) {
            (FunctionText::Arguments, _) => Some(self.arguments_text(true)),
            (FunctionText::IdentityArguments, _) => Some(self.arguments_text(false)),
            (FunctionText::Result, _) => Some(self.result_text()),
            (FunctionText::SqlBody, Body::Sql { query, is_standard: true, .. }) => {
                Some(format!("BEGIN ATOMIC\n {query};\nEND"))
            }
            (FunctionText::SqlBody, _) => None,
            (FunctionText::Definition, _) => {
                self.statement(scope).filter(|_| self.code.is_none() || scope.rights.is_admin)
            }
        }
    }

    /// A statement that would create it, code included.
    fn statement(&self, scope: &Scope) -> Option<String> {
        let (function, code) = (&self.function, self.code.as_deref().map(quote_literal));
        let name =
            format!("{}.{}", quote_ident(scope.schema_for(&self.namespace)?.name()), quote_ident(&function.name));
        let body = match &function.body {
            Body::Hive { class } => {
                let jar = code.map(|jar| format!(" USING JAR {jar}")).unwrap_or_default();
                return Some(format!("CREATE OR REPLACE FUNCTION {name} AS {}{jar}\n", quote_literal(class)));
            }
            Body::Wasm { export } => format!("AS {}, {}", code?, quote_literal(export)),
            Body::Sql { is_standard: true, .. } => self.text(FunctionText::SqlBody, scope)?,
            Body::Sql { query, .. } => {
                let tag =
                    (0..).map(|extra| format!("$function{}", "x".repeat(extra))).find(|tag| !query.contains(tag))?;
                format!("AS {tag}${query}{tag}$")
            }
        };
        let stability = match function.stability {
            Stability::Immutable => " IMMUTABLE",
            Stability::Stable => " STABLE",
            Stability::Volatile if self.code.is_none() => "",
            Stability::Volatile => " VOLATILE",
        };
        let options = format!("{stability}{}", if function.strict { " STRICT" } else { "" });
        Some(format!(
            "CREATE OR REPLACE {} {name}({})\n RETURNS {}\n LANGUAGE {}\n{options}{}{body}\n",
            if matches!(function.returns, Returns::Aggregate(_)) { "AGGREGATE" } else { "FUNCTION" },
            self.arguments_text(true),
            self.result_text(),
            function.body.language(),
            if options.is_empty() { "" } else { "\n" },
        ))
    }
}
