//! Runs the catalog functions' listings, with ODBC's rules for their arguments.

use keyway::Result;
use keyway::catalog::{Listing, Name, Scope};

use super::{Interrupt, Phase, Statement};

/// An argument that names something, as it was passed.
pub enum Argument {
    Ordinary(Option<String>),
    Pattern(Option<String>),
}

impl Argument {
    /// With `SQL_ATTR_METADATA_ID`, every argument is an identifier, perhaps in quotes.
    fn identifier(self) -> Argument {
        let (Argument::Ordinary(text) | Argument::Pattern(text)) = self;
        Argument::Ordinary(text.map(|text| {
            let quoted = text.trim().strip_prefix('"').and_then(|text| text.strip_suffix('"'));
            quoted.map_or_else(|| text.trim_end().into(), |name| name.replace("\"\"", "\""))
        }))
    }

    /// Applications pass an empty name for a part that they do not care about, and nothing has that name.
    fn name(&self) -> Name<'_> {
        match self {
            Argument::Ordinary(Some(name)) if !name.is_empty() => Name::Is(name),
            Argument::Pattern(Some(pattern)) if !pattern.is_empty() => Name::Like(pattern),
            _ => Name::Any,
        }
    }
}

impl Statement {
    pub fn user(&self) -> String {
        self.session.server.user.clone()
    }

    /// The arguments are the catalog, schema, table and column, as far as the function has them.
    pub fn list<const N: usize>(&mut self, listing: Listing, arguments: [Argument; N]) -> Result<()> {
        self.set_text(String::new(), false)?;
        let arguments = if self.attributes.metadata_id { arguments.map(Argument::identifier) } else { arguments };
        let [catalog, schema, object, column] =
            [0, 1, 2, 3].map(|at| arguments.get(at).map_or(Name::Any, Argument::name));
        let query = listing.query(&Scope { catalog, schema, object, column }, self.describer().api);
        Interrupt::of(self.handle).reset();
        self.phase = Phase::Open(self.run(query.query())?);
        Ok(())
    }
}
