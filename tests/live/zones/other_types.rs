//! Records of any type, and zone files that are compiled in.

use serde_json::{Value, json};

use super::keys::{Keys, ZONE, signing_cluster};
use super::{COMPILE, cluster, record, servers, zone};
use crate::harness::{assert_none, marked, render, try_render};
use crate::support::{Sandbox, run};

/// An owner, a type and data on each line.
const RECORDS: &str = r#"
    + child DS 12345 13 2 <64>
    + child DS 12345 13 1 <20> <20>
    - child DS 12345 13 2 <16>
    - child DS 12345 13 2 <63>
    - child DS 12345 13 2 not-hex
    - child DS 70000 13 2 <64>
    - @ DS 12345 13 2 <64>
    + host SSHFP 4 2 <64>
    - host SSHFP 4 2 <16>
    + _443._tcp TLSA 3 1 1 <64>
    + _443._tcp TLSA 3 1 1 <16>
    - _443._tcp TLSA 3 1 1 <15>
    - _443._tcp TLSA 3 1
    + www HTTPS 1 . alpn="h2,h3" ipv4hint=192.0.2.1 port=8443
    + www HTTPS 0 pool.example.net.
    + www HTTPS 1 . mandatory=alpn alpn=h2 no-default-alpn
    + www HTTPS 1 . key667="a b;c"
    - www HTTPS 1 . alpn=h2 alpn=h3
    - www HTTPS 1 . colour=red
    - www HTTPS 1 . mandatory=port
    - www HTTPS 1 . no-default-alpn
    - www HTTPS 1 . port=70000
    - www HTTPS 1 . ipv4hint=192.0.2
    + _dns SVCB 1 dns.example.net. alpn=dot
    + sip NAPTR 100 10 "S" "SIP+D2U" "" _sip._udp.example.net.
    + old DNAME example.net.
    + raw TYPE65280 \# 2 abcd
    - raw TYPE65280 \# 3 abcd
    + www A 192.0.2.1
    - www NOSUCH 1
"#;

fn any_type(line: &str) -> Value {
    let [name, rtype, data] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        panic!("{line}");
    };
    let spec = json!({"name": name, "type": rtype, "data": [data]});
    let mut object = record(ZONE, 0, "", spec);
    object["apiVersion"] = "strew.dev/v1".into();
    object
}

/// The zone as BIND reads it, in one spelling. `None` if it refuses.
fn as_bind_reads(file: &str) -> Option<String> {
    let sandbox = Sandbox::with(&[("zone", file)]);
    let arguments = ["-q", "-i", "local", "-k", "fail", "-D", "-o-", ZONE, "zone"];
    let read = run(sandbox.command("named-checkzone").args(arguments), "");
    (read.status == 0).then_some(read.stdout)
}

fn compiled(objects: &[Value]) -> Option<String> {
    let rendered = try_render(objects, COMPILE).ok()?;
    let mut files = rendered.iter().map(|map| &map["data"]["example.test.zone"]);
    Some(files.find_map(Value::as_str).unwrap().into())
}

#[test]
fn strew_compiles_exactly_the_data_that_bind_takes_and_keeps_its_meaning() {
    let empty = compiled(&[cluster(&json!({})), zone(ZONE)]).unwrap();
    let mut disagreements = Vec::new();
    for (is_valid, line) in marked(RECORDS) {
        let expected = as_bind_reads(&format!("{empty}{line}\n"));
        let file = compiled(&[cluster(&json!({})), zone(ZONE), any_type(&line)]);
        let read = file.as_deref().and_then(as_bind_reads);
        if expected.is_some() != is_valid || file.is_some() != is_valid || read != expected {
            disagreements.push(format!(
                "{line}: BIND reads {expected:?}; strew gives {file:?}"
            ));
        }
    }
    assert_none(&disagreements);
}

#[test]
fn a_zone_file_and_other_types_are_signed_like_the_rest() {
    let file = "$TTL 1h\n@ SOA old.example.net. old.example.net. 1 1h 10m 1w 1m\n\
                www A 192.0.2.80\n  HTTPS 1 pool alpn=h2\n$INCLUDE /etc/bind/more\n";
    let data = json!({"db": file, "more": "pool AAAA 2001:db8::1\n"});
    let metadata = json!({"name": "files", "namespace": "dns"});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    let mut zone = zone(ZONE);
    zone["metadata"]["annotations"] = json!({"strew.dev/zone-file": "files/db"});
    let keys = Keys::make(str::to_owned);
    let tlsa = any_type("_443._tcp.www TLSA 3 1 1 ABCD");
    let objects = [signing_cluster("{}"), zone, map, tlsa, keys.secret()];

    let server = &mut servers(&render(&objects, COMPILE))[0];
    server.serve();
    for (question, answer) in [
        ("www.example.test A", "192.0.2.80"),
        ("www.example.test HTTPS", "1 pool.example.test. alpn=\"h2\""),
        ("pool.example.test AAAA", "2001:db8::1"),
        ("_443._tcp.www.example.test TLSA", "3 1 1 ABCD"),
        ("example.test SOA", "ns.outside.test."),
    ] {
        let validated = server.delv(&keys.anchor(&[0]), ZONE, question);
        validated.says("fully validated").says(answer);
    }
}
