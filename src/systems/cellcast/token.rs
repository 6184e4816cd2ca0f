//! Decodes a JWT's claims. It is never verified, and no part of it is put in an error.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Map, Value as Json};

#[derive(Debug)]
pub struct Token {
    pub issuer: String,
    pub subject: String,
    pub audiences: Vec<String>,
    /// Strings, booleans and numbers, as the hub writes them.
    pub claims: BTreeMap<String, String>,
}

impl Token {
    pub fn decode(text: &str) -> Result<Self, &'static str> {
        let [_, payload, _] = text.trim().split('.').collect::<Vec<_>>()[..] else {
            return Err("a token has three parts, joined by dots");
        };
        let bytes = URL_SAFE_NO_PAD
            .decode(payload.trim_end_matches('='))
            .map_err(|_| "its second part is not base64url")?;
        let claims: Map<String, Json> =
            serde_json::from_slice(&bytes).map_err(|_| "its second part is not a JSON object")?;
        let audiences = match claims.get("aud") {
            Some(Json::Array(list)) => {
                Vec::from_iter(list.iter().filter_map(Json::as_str).map(String::from))
            }
            one => vec![string(one)],
        };
        let kept = claims
            .iter()
            .filter_map(|(key, value)| Some((key.clone(), as_text(value)?)));
        Ok(Self {
            issuer: string(claims.get("iss")),
            subject: string(claims.get("sub")),
            audiences,
            claims: kept.collect(),
        })
    }
}

fn string(claim: Option<&Json>) -> String {
    claim.and_then(Json::as_str).unwrap_or_default().into()
}

fn as_text(value: &Json) -> Option<String> {
    match value {
        Json::String(text) => Some(text.clone()),
        Json::Bool(truth) => Some(truth.to_string()),
        Json::Number(number) => number.as_f64().map(|number| number.to_string()),
        _ => None,
    }
}
