//! Who may ask, and what a bad config says.

use super::Home;
use crate::support::Run;

#[test]
fn it_listens_on_loopback_and_answers_only_to_loopback_names() {
    let home = Home::new("");
    let monitor = home.demo(&[]);
    assert!(monitor.address.starts_with("127.0.0.1:"));
    for (host, status) in
        [("localhost:1", 200), ("127.0.0.1", 200), ("[::1]:2", 200), ("localhost.example", 421), ("", 421)]
    {
        assert_eq!(monitor.ask("GET /api/groups", &[&format!("Host: {host}")]).0, status, "{host}");
    }
    assert_eq!(monitor.ask("GET /metrics", &[]).0, 421);
    for method in ["POST", "PUT", "DELETE"] {
        assert_eq!(monitor.ask(&format!("{method} /api/group?name=billing"), &["Host: localhost"]).0, 405);
    }
    assert_eq!(monitor.ask("GET /group?name=nobody", &["Host: localhost"]).0, 404);
    assert!(!home.path("state").exists(), "the demo keeps nothing");
}

#[test]
fn a_token_guards_all_but_the_health_check() {
    let url = crate::support::kafka::kafka().url();
    let config = format!(
        "[serve]\ntoken_file = 'token'\nallowed_hosts = ['Lag.example']\n[[cluster]]\nurl = '{url}'\ngroups = ['none']"
    );
    let home = Home::new(&config);
    home.write("token", "\u{feff}sesame\r\n");
    let monitor = home.serve(&[]);
    let status = |path: &str, offer: &str| monitor.ask(&format!("GET {path}"), &["Host: lag.example:443", offer]).0;
    for path in ["/", "/metrics", "/api/groups", "/api/topics"] {
        let offers = ["Bearer sesame", "Basic YW55OnNlc2FtZQ==", "Bearer sesam", "Bearer ", "Basic c2VzYW1l"];
        assert_eq!(offers.map(|offer| status(path, &format!("Authorization: {offer}"))), [200, 200, 401, 401, 401]);
        assert_eq!(status(path, "Accept: */*"), 401);
    }
    assert_eq!(status("/healthz", "Accept: */*"), 200);

    home.write("token", "\n");
    let run = Run::of(&mut home.arrears(&["serve", "--listen", "0"]));
    assert!(run.code == 2 && run.stderr.contains("not empty"), "{run:?}");
}

#[test]
fn a_bad_config_is_refused_with_its_cause() {
    let cluster = "[[cluster]]\nurl = 'kafka://127.0.0.1:1'\n";
    for (config, words) in [
        (format!("{cluster}grups = ['a']"), ["line 3", "grups"]),
        (format!("{cluster}[[cluster.disorder]]\ntopic = 't'\nsave_every = '0s'"), ["line 5", "above zero"]),
        (format!("[serve]\nintervall = '1s'\n{cluster}"), ["line 2", "intervall"]),
        (format!("{cluster}[[webhook]]\nuri = 'x'"), ["line 4", "url_file"]),
        (format!("{cluster}[[webhook]]\nurl = 'hooks/secret'"), ["webhook 1", "https://"]),
        (format!("{cluster}[[webhook]]\nurl = https://hooks/secret"), ["line 4", "quoted"]),
        (format!("{cluster}[[webhook]]\nuri = 'https://hooks/secret'"), ["line 4", "uri"]),
        (format!("{cluster}[[webhook]]\nurl_file = 'https://hooks/secret'"), ["url_file", "as url"]),
        (format!("webhook = 'https://hooks/secret'\n{cluster}"), ["line 1", "a URL"]),
        (format!("[serve]\ntoken = 'secret'\n{cluster}"), ["line 2", "token_file"]),
        (format!("{cluster}{cluster}"), ["two clusters", "127.0.0.1:1"]),
        (String::new(), ["give a broker", "[[cluster]]"]),
    ] {
        let run = Run::of(&mut Home::new(&config).arrears(&["serve", "--listen", "0"]));
        assert!(run.code == 2 && words.iter().all(|word| run.stderr.contains(word)), "{config}: {run:?}");
        assert!(!run.stderr.contains("secret"));
    }
}
