//! Servers that sign with keys from one Secret, made as the manual says, and a validator that trusts only its DS record.

use super::keys::{Keys, ZONE};
use crate::harness::{Nameserver, eventually};

/// Asks at once when the probe first passes, as a client would.
fn assert_validates_when_ready(server: &Nameserver, keys: &Keys) {
    server.wait_until_ready();
    // The last name in the zone's order is the last to be signed.
    for question in [
        "h0.example.test A",
        "h9.example.test A",
        "h99.example.test A",
        "missing.example.test A",
    ] {
        server
            .delv(&keys.anchor(&[0]), ZONE, question)
            .says("fully validated");
    }
    server.assert_wrote_nothing_read_only();
}

#[test]
fn three_servers_validate_under_one_trust_anchor() {
    let keys = Keys::make(str::to_owned);
    let mut servers = keys.servers("{}", 100);
    assert_eq!(servers.len(), 3);
    for server in &mut servers {
        server.initialise().expect(0);
        server.start().unwrap();
    }
    let other = Keys::make(str::to_owned);
    for server in &servers {
        assert_validates_when_ready(server, &keys);
        let refused = server.delv(&other.anchor(&[0]), ZONE, "h0.example.test A");
        assert!(!refused.stdout.contains("fully validated"), "{refused:?}");
        assert!(
            !server
                .dig("+dnssec plain.test SOA")
                .stdout
                .contains("RRSIG")
        );
    }
}

#[test]
fn a_large_zone_with_old_keys_and_nsec3_is_ready_only_once_it_is_signed() {
    let keys =
        Keys::make(|commands| commands.replace("dnssec-keygen", "dnssec-keygen -P -400d -A -400d"));
    let server = &mut keys.servers("{nsec3: true}", 1000)[0];
    server.initialise().expect(0);
    server.start().unwrap();
    assert_validates_when_ready(server, &keys);
}

#[test]
fn a_pod_does_not_start_without_both_keys_of_the_algorithm() {
    let without_zsk =
        |commands: &str| commands.replace("ECDSAP256SHA256 example", "ECDSAP256SHA256 other");
    for (keys, options) in [
        (Keys::make(without_zsk), "{}"),
        (Keys::make(str::to_owned), "{algorithm: ED25519}"),
    ] {
        let server = &keys.servers(options, 1)[0];
        server
            .initialise()
            .expect(1)
            .says("needs a KSK and a ZSK for example.test");
    }
}

#[test]
fn a_pod_that_makes_a_key_of_its_own_is_not_ready() {
    let keys = Keys::make(|commands| commands.replace("ECDSAP256SHA256", "RSASHA256 -b 1024"));
    let server = &mut keys.servers("{algorithm: RSASHA256}", 1)[0];
    server.initialise().expect(0);
    server.start().unwrap();
    eventually("the probe names the cause", || {
        server
            .probe()
            .expect(1)
            .stderr
            .contains("made its own key")
            .then_some(())
    });
}
