//! Each step of a rollover, on a new Pod: it validates, also for a resolver that remembers the step before or after.

use std::collections::BTreeSet;

use super::keys::{Keys, ZONE, commands};
use crate::harness::{Nameserver, eventually};

const HOST: &str = "h0.example.test A";

/// A ready Pod with the keys as they are now.
fn pod(keys: &Keys) -> Nameserver {
    let mut server = keys.servers("{}", 1).remove(0);
    server.serve();
    server
}

fn validates(server: &Nameserver, anchor: &str) -> bool {
    [HOST, "missing.example.test A"].iter().all(|question| {
        let answer = server.delv(anchor, ZONE, question);
        answer.stdout.contains("fully validated")
    })
}

fn published(server: &Nameserver) -> BTreeSet<u16> {
    let answer = server.dig("+multiline example.test DNSKEY").stdout;
    let tags = answer
        .lines()
        .filter_map(|line| line.split_once("key id = "));
    tags.map(|(_, tag)| tag.trim().parse().unwrap()).collect()
}

fn signers(server: &Nameserver, question: &str) -> BTreeSet<u16> {
    let answer = server.dig(&format!("+dnssec +noall +answer {question}"));
    let signatures = answer.stdout.lines().filter(|line| line.contains("RRSIG"));
    let tags = signatures.map(|line| line.split_whitespace().nth(10).unwrap());
    tags.map(|tag| tag.parse().unwrap()).collect()
}

/// A resolver may have the keys from one Pod and an answer from the next, or the other way round.
#[track_caller]
fn assert_neighbours_agree(steps: &[Nameserver]) {
    for (step, pair) in steps.windows(2).enumerate() {
        for (keys_from, answer_from) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
            let (known, used) = (published(keys_from), signers(answer_from, HOST));
            assert!(!known.is_disjoint(&used), "step {step}: {known:?} {used:?}");
        }
    }
}

#[test]
fn the_manuals_rollover_of_the_ksk_validates_at_every_step() {
    let mut keys = Keys::make(str::to_owned);
    let first = pod(&keys);
    keys.run(&commands("Prepare the next KSK"));
    let prepared = pod(&keys);
    keys.run(&commands("Swap the KSK"));
    let swapped = pod(&keys);

    let [old, both, new] = [&[0][..], &[0, 1], &[1]].map(|parent| keys.anchor(parent));
    assert!(validates(&first, &old) && validates(&prepared, &old));
    assert!(validates(&prepared, &both) && validates(&swapped, &both));
    assert!(validates(&swapped, &new) && !validates(&swapped, &old));
    assert_neighbours_agree(&[first, prepared, swapped]);
}

#[test]
fn the_manuals_rollover_of_the_zsk_validates_at_every_step() {
    let mut keys = Keys::make(|script| script.replace("keygen", "keygen -P -90d -A -90d"));
    let mut steps = vec![pod(&keys)];
    keys.run(&commands("Publish the next ZSK"));
    steps.push(pod(&keys));
    // The clock cannot be moved on, so the dates are moved back by three days.
    keys.run(
        r#"dnssec-settime -s -k omnipresent -3d -z omnipresent -3d -I -1d "$zsk"
           dnssec-settime -s -k rumoured -3d -z hidden -3d -P -3d -A -1d "$new""#,
    );
    steps.push(pod(&keys));
    keys.run(&commands("Remove the old ZSK"));
    steps.push(pod(&keys));

    let (old, new) = (keys.tag("zsk"), keys.tag("new"));
    for (server, signer) in steps.iter().zip([old, old, new, new]) {
        assert!(validates(server, &keys.anchor(&[0])));
        assert_eq!(signers(server, HOST), [signer].into());
    }
    assert!(!published(&steps[3]).contains(&old));
    assert_neighbours_agree(&steps);
}

#[test]
fn two_linked_ksks_both_sign() {
    let mut keys = Keys::make(str::to_owned);
    keys.run(
        r#"new=$(dnssec-keygen -f KSK -a ECDSAP256SHA256 example.test)
           dnssec-settime -s -g hidden -k omnipresent now -r omnipresent now -d omnipresent now -I +30d "$ksk"
           dnssec-settime -s -g omnipresent -k rumoured now -r rumoured now -d hidden now "$new"
           echo "Successor: $(expr "${new##*+}" + 0)" >>"$ksk.state"
           echo "Predecessor: $(expr "${ksk##*+}" + 0)" >>"$new.state"
           dnssec-dsfromkey -2 "$new.key""#,
    );
    let server = pod(&keys);
    assert!(validates(&server, &keys.anchor(&[0])) && validates(&server, &keys.anchor(&[1])));
}

#[test]
fn a_pod_with_two_unlinked_keys_of_one_kind_never_gets_ready() {
    for flags in ["-f KSK", ""] {
        let mut keys = Keys::make(str::to_owned);
        keys.run(&format!("dnssec-keygen {flags} -a ECDSAP256SHA256 {ZONE}"));
        let server = &mut keys.servers("{}", 1)[0];
        server.initialise().expect(0);
        server.start().unwrap();
        eventually("the probe names the cause", || {
            let probe = server.probe().expect(1);
            probe.stderr.contains("need .state files").then_some(())
        });
    }
}

#[test]
fn a_pod_whose_only_zsk_has_an_end_does_not_start() {
    let mut keys = Keys::make(str::to_owned);
    keys.run(r#"dnssec-settime -I +30d "$zsk""#);
    let server = &keys.servers("{}", 1)[0];
    server.initialise().expect(1).says("has an end date");
}
