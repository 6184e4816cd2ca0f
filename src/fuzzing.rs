//! What the fuzz targets assert.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::systems::cellcast::Token;
use crate::{kube, yaml};

/// libFuzzer's hook ends the process at any panic, even one that becomes a syntax error.
pub fn allow_parser_panics() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !yaml::is_parser_panic(panic) {
            abort(panic);
        }
    }));
}

/// The decoder, the splitter, the scalar resolver, the shortcut and the writer.
pub fn yaml(bytes: &[u8]) {
    let (text, _) = yaml::decode(bytes.into());
    yaml::invariants::assert_reads_safely(&text);
    yaml::invariants::assert_shortcut_agrees(&text);
}

/// Durations and selectors read back as they print. A token is tried as it is, and as the payload of one.
pub fn values(text: &str) {
    if let Ok(duration) = text.parse::<kube::GoDuration>() {
        assert_eq!(duration.to_string().parse(), Ok(duration));
    }
    if let Ok(selector) = text.parse::<kube::Selector>() {
        selector.contradiction();
        assert_eq!(selector.to_string().parse(), Ok(selector));
    }
    let _ = Token::decode(text);
    let wrapped = Token::decode(&format!("e30.{}.", URL_SAFE_NO_PAD.encode(text)));
    assert_eq!(
        wrapped.is_ok(),
        serde_json::from_str::<serde_json::Map<_, _>>(text).is_ok()
    );
}
