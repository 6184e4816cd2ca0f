//! The functions of Go and Sprig. Each takes only the types that it takes in Go, where any other fails the template.

mod collections;
mod logic;
mod numbers;
mod text;

use std::collections::HashSet;
use std::sync::LazyLock;

pub use numbers::parse_integer;

use super::{Dialect, GoValue, MAX_BYTES};

/// `None` if no function of this family has the name and takes the arguments.
type Called = Result<Option<GoValue>, String>;

/// Sprig's functions that depend on time, chance or the machine, or that strew does not compute. Their results are unknown.
const UNKNOWN: &str = "abbrev abbrevboth add1f addf adler32sum ago b32dec b32enc bcrypt buildCustomCert camelcase \
    chunk date dateInZone dateModify date_in_zone date_modify decryptAES derivePassword divf duration durationRound \
    encryptAES genCA genCAWithKey genPrivateKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert \
    genSignedCertWithKey html htmlDate htmlDateInZone htpasswd initials js kebabcase maxf minf mulf now osBase osClean \
    osDir osExt osIsAbs randAlpha randAlphaNum randAscii randBytes randInt randNumeric regexQuoteMeta round semver seq \
    sha1sum sha512sum shuffle snakecase subf swapcase toDate toDecimal typeIs typeIsLike typeOf unixEpoch untitle \
    urlJoin urlParse urlquery uuidv4 wrap wrapWith";

/// `names` has spaces between them.
pub fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

pub fn exists(name: &str, dialect: &dyn Dialect) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let families = [
            logic::NAMES,
            numbers::NAMES,
            text::NAMES,
            collections::NAMES,
            UNKNOWN,
        ];
        families.iter().flat_map(|names| names.split(' ')).collect()
    });
    dialect.has_function(name) || NAMES.contains(plain_name(name).as_str())
}

/// `mustMerge` is `merge`: the two differ only in how they fail.
pub fn plain_name(name: &str) -> String {
    match name
        .strip_prefix("must")
        .and_then(|rest| rest.split_at_checked(1))
    {
        Some((initial, rest)) => initial.to_lowercase() + rest,
        None => name.into(),
    }
}

/// Where a function looks for what decides its result. An unknown value there makes the result unknown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Looks {
    /// It passes its arguments on, or minds unknown ones by itself.
    Nowhere,
    /// At the arguments themselves, but not at the values in a list or a map.
    AtKeys,
    Everywhere,
}

pub fn looks(name: &str) -> Looks {
    match name {
        "and" | "or" | "default" | "coalesce" | "ternary" | "required" | "list" | "tuple"
        | "append" | "push" | "prepend" | "concat" | "dict" | "set" | "setValueAtPath"
        | "merge" | "mergeOverwrite" | "deepCopy" | "toYaml" | "fromYaml" | "toJson"
        | "toRawJson" | "toPrettyJson" | "toString" | "quote" | "squote" | "indent" | "nindent"
        | "trim" | "cat" | "join" | "print" | "printf" => Looks::Nowhere,
        "not" | "empty" | "len" | "index" | "get" | "sprigGet" | "getOrNil" | "dig" | "hasKey"
        | "keys" | "values" | "pick" | "omit" | "unset" | "first" | "last" | "rest" | "initial"
        | "reverse" | "slice" | "kindIs" | "kindOf" | "typeIs" | "typeOf" | "include" | "tpl" => {
            Looks::AtKeys
        }
        _ => Looks::Everywhere,
    }
}

/// Whether Go declares the argument at this position as a map.
pub fn wants_map(name: &str, position: usize) -> bool {
    match plain_name(name).as_str() {
        "keys" | "merge" | "mergeOverwrite" => true,
        "get" | "sprigGet" | "hasKey" | "values" | "pick" | "omit" | "set" | "unset" => {
            position == 0
        }
        "pluck" => position > 0,
        _ => false,
    }
}

/// Whether it puts values into its first argument.
pub fn changes_map(name: &str) -> bool {
    matches!(name, "set" | "merge" | "mergeOverwrite")
}

pub fn call(name: &str, arguments: &[GoValue], dialect: &dyn Dialect) -> Result<GoValue, String> {
    let result = if dialect.has_function(name) {
        dialect.call(name, arguments)?
    } else {
        call_shared(name, arguments)?
    };
    // An unknown value may be of any type.
    let unknown = arguments.iter().find(|argument| argument.truth().is_none());
    result.or(unknown.cloned()).ok_or_else(|| {
        let kinds: Vec<_> = arguments.iter().map(GoValue::kind).collect();
        format!("`{name}` does not take ({})", kinds.join(", "))
    })
}

/// One of Go's or Sprig's own.
pub fn call_shared(name: &str, arguments: &[GoValue]) -> Called {
    for family in [logic::call, collections::call, text::call, numbers::call] {
        if let Some(result) = family(name, arguments)? {
            return Ok(Some(result));
        }
    }
    Ok(is_among(name, UNKNOWN).then(|| GoValue::unknown(name)))
}

/// Refuses, before it is made, a result of `count` parts of `length` bytes that would be too large.
fn bounded(count: usize, length: usize) -> Result<(), String> {
    if count.saturating_mul(length) > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(format!("a function would yield more than {limit} MiB"));
    }
    Ok(())
}
