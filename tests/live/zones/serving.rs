//! The settings for production, and what named does without them.

use serde_json::{Value, json};

use super::keys::{Keys, ZONE, signing_cluster};
use super::{cluster, servers, zone};
use crate::harness::{ControlPlane, Nameserver, eventually, of_kind, pod_of, yaml};
use crate::support::{Sandbox, each, run};

fn render_with(settings: &str, objects: &[Value]) -> Vec<Value> {
    let config = format!("bindy: {{compileZones: true, sidecar: false, {settings}}}");
    let input = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let rendered = Sandbox::with(&[("strew.yaml", &config)]).pipe(
        &["render", "-", "--all", "--format=json"],
        input.to_string(),
    );
    each(&rendered.expect(0).json()["items"]).cloned().collect()
}

fn serve(settings: &str, objects: &[Value]) -> Nameserver {
    let mut server = servers(&render_with(settings, objects)).remove(0);
    server.serve();
    server
}

#[test]
fn queries_are_logged_unless_the_log_is_off() {
    let objects = [cluster(&json!({})), zone(ZONE)];
    let [logging, silent] = ["", "queryLog: false"].map(|settings| serve(settings, &objects));
    for server in [&silent, &logging] {
        server.dig("asked.example.test A").says("NXDOMAIN");
    }
    eventually("the query is logged", || {
        logging.log().contains("asked.example.test").then_some(())
    });
    assert!(!silent.log().contains("asked.example.test"));
}

#[test]
fn only_a_secondary_with_the_key_transfers_a_zone() {
    let key = run(Sandbox::new().command("tsig-keygen").arg("outside"), "").stdout;
    let signed = format!(
        "-y hmac-sha256:outside:{} {ZONE} AXFR",
        key.split('"').nth(3).unwrap()
    );
    let mut secret =
        yaml("{apiVersion: v1, kind: Secret, metadata: {name: bindy-transfer, namespace: dns}}");
    secret["stringData"]["rndc.key"] = key.into();
    let with_key =
        yaml("{rndcSecretRefs: [{name: bindy-transfer}], global: {allowTransfer: [key outside]}}");
    let objects = [cluster(&with_key), zone(ZONE), secret];

    let server = serve("transferKeys: true", &objects);
    server.dig(&signed).says("XFR size");
    server.dig(&format!("{ZONE} AXFR")).says("Transfer failed");
    serve("", &objects).dig(&signed).says("BADKEY");
}

#[test]
fn named_answers_while_the_shutdown_waits_and_the_pod_has_its_resources() {
    let settings = "shutdownDelay: 2s, resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: 100m, memory: 128Mi}}";
    let keys = Keys::make(str::to_owned);
    let rendered = render_with(
        settings,
        &[signing_cluster("{}"), zone(ZONE), keys.secret()],
    );
    let mut server = servers(&rendered).remove(0);
    server.serve();
    std::thread::scope(|scope| {
        let hook = scope.spawn(|| server.before_stop().expect(0));
        server.dig(&format!("{ZONE} SOA")).says("NOERROR");
        hook.join().unwrap();
    });

    let plane = ControlPlane::start();
    plane.namespace("dns", "restricted");
    for account in of_kind(&rendered, "ServiceAccount") {
        plane.apply(account).unwrap();
    }
    let deployment = of_kind(&rendered, "Deployment").next().unwrap();
    let pod = plane.create(&pod_of(deployment, "one")).unwrap();
    assert_eq!(pod["status"]["qosClass"], "Guaranteed");
    assert_eq!(pod["spec"]["terminationGracePeriodSeconds"], 32);
}

#[test]
fn the_default_rate_limit_holds_back_equal_answers() {
    let answered = |limit: Value| {
        let cluster = cluster(&json!({"global": {"rateLimit": limit}}));
        serve("", &[cluster, zone(ZONE)]).whole_answers_to_burst(ZONE, 100)
    };
    assert_eq!(answered(json!({"responsesPerSecond": 0})), 100);
    assert!((15..100).contains(&answered("ABSENT".into())));
}

#[test]
fn a_signed_serial_follows_the_clock_only_from_below() {
    const DATE: u64 = 2_099_123_101;
    let keys = Keys::make(str::to_owned);
    let served = |serial: u64| -> u64 {
        let mut zone = zone(ZONE);
        zone["spec"]["soaRecord"]["serial"] = serial.into();
        let server = serve("", &[signing_cluster("{}"), zone, keys.secret()]);
        let soa = server.dig(&format!("+short {ZONE} SOA")).stdout;
        soa.split(' ').nth(2).unwrap().parse().unwrap()
    };
    let before = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    assert!(served(1) >= before);
    assert!((DATE + 1..DATE + 100).contains(&served(DATE)));
}
