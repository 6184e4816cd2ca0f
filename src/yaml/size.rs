//! How large an input may be. A dump of a cluster is far larger than anything that a person writes.

use super::{MAX_DUMP_BYTES, MAX_FILE_BYTES, decode};

/// How much of a file shows whether it is a dump.
const OPENING: usize = 1024;

/// The limit for the file that starts with these bytes.
pub fn size_limit(bytes: &[u8]) -> usize {
    let (opening, _) = decode(bytes[..bytes.len().min(OPENING)].to_vec());
    let bare = opening.replace(['"', ' ', '\r'], "");
    let mut lines = bare.split(['\n', ',', '{']);
    let starts_a_list = lines.any(|line| matches!(line, "items:" | "items:[" | "kind:Node"));
    match starts_a_list && bare.contains("apiVersion:v1") {
        true => MAX_DUMP_BYTES,
        false => MAX_FILE_BYTES,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_of_objects_or_a_stream_of_nodes_may_be_large() {
        for dump in [
            "apiVersion: v1\nitems:\n- apiVersion: v1\n",
            "\u{FEFF}apiVersion: v1\r\nitems:\r\n",
            "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n        {\n",
            r#"{"kind":"List","apiVersion":"v1","items":[{"#,
            "---\napiVersion: v1\nkind: Node\n",
        ] {
            assert_eq!(size_limit(dump.as_bytes()), MAX_DUMP_BYTES, "{dump}");
        }
        for other in ["", "items:\n- 1\n", "apiVersion: v1\nkind: ConfigMap\n"] {
            assert_eq!(size_limit(other.as_bytes()), MAX_FILE_BYTES, "{other}");
        }
    }
}
