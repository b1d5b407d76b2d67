//! Sharing bundles through a real OCI registry and a real HTTPS server.
// macOS asks its keychain, and ignores `SSL_CERT_FILE`.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;
use crate::authoring::with_toolchain;

/// `ada:open-sesame`, for the registry and for Docker's `config.json`.
const HTPASSWD: &str = "ada:$2y$04$Db/LwvN0KE8RPaxiPvykWuBrkE0Av8.N7qT95nyug3N0zHGs0D1IG";
const AUTH: &str = "YWRhOm9wZW4tc2VzYW1l";

/// Starts a registry with these additions to its configuration, and gives its host.
fn registry(project: &Project, mut configuration: Value) -> Option<(Daemon, String)> {
    configuration["version"] = "0.1".into();
    configuration["storage"] = json!({"filesystem": {"rootdirectory": project.root.join("registry")}});
    configuration["http"]["addr"] = "127.0.0.1:0".into();
    let (file, log) = (project.write("../registry.yaml", configuration.to_string()), project.root.join("registry.log"));
    let mut command = project.program("docker-registry");
    command.arg("serve").arg(file).stdout(Stdio::null()).stderr(File::create(&log).unwrap());
    let (daemon, mut host) = (Daemon(or_skip(command.spawn().ok(), "docker-registry")?), None);
    wait_until("the registry listens", || {
        let said = project.read(&log);
        host = said.split_once("listening on ").and_then(|(_, rest)| Some(rest.split_once([',', '"'])?.0.to_owned()));
        host.is_some()
    });
    Some((daemon, host?))
}

/// Writes `root.pem`, and `site.pem` and `site.key` for this machine.
fn certify(project: &Project) {
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    project.sh(&format!(
        "{request} -subj /CN=root -keyout root.key -out root.pem
         {request} -subj /CN=site -keyout site.key -out site.pem -CA root.pem -CAkey root.key \
           -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    ));
}

/// Runs `pihost plugin` for a user who trusts `root.pem`.
#[track_caller]
fn securely(project: &Project, words: &str) -> Run {
    Run::of(project.command(&plugin_arguments(words)).env("SSL_CERT_FILE", project.path("root.pem")))
}

#[test]
fn a_new_plugin_goes_through_a_registry_to_another_users_model() {
    let (author, user) = (Workshop::new(), Project::new());
    let Some((_registry, host)) = registry(&author, json!({})) else { return };
    let pack = || {
        // A first build may outlast the harness's patience.
        let output = with_toolchain(author.command(&plugin_arguments("pack shared --key ada -o shared.pibundle")))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        author.plugin(&format!("publish shared.pibundle oci://{host}/ada/shared")).ok().stdout
    };
    author.plugin("new shared").ok();
    assert_has!(pack(), format!("oci://{host}/ada/shared:0.1.0"), format!("oci://{host}/ada/shared:latest"));

    user.plugin(&format!("trust shared {}", author.path("ada.pub").display())).ok();
    let installing = user.plugin(&format!("install oci://{host}/ada/shared --yes")).ok();
    assert_has!(installing.stderr, "Downloading oci://", "(100%)");
    assert_has!(installing.stdout, author.fingerprint("ada"), "offer tools to the model", "Installed shared 0.1.0.");
    assert_eq!(user.tool_with(&[], "hello", json!({"name": "Ada"})), "Hello, Ada!");

    author.sh("sed -i 's/Hello, /Welcome, /' shared/src/lib.rs; sed -i 's/0.1.0/0.2.0/' shared/plugin.yaml");
    pack();
    assert_has!(user.plugin("update").ok().stdout, "Updated shared from 0.1.0 to 0.2.0.");
    assert_eq!(user.tool_with(&[], "hello", json!({"name": "Ada"})), "Welcome, Ada!");
}

#[test]
fn a_pin_outlasts_a_tag_that_moves_and_a_registry_cannot_change_a_bundle() {
    let (author, teammate) = (Workshop::packed(), Project::new());
    let Some((_registry, host)) = registry(&author, json!({})) else { return };
    let source = format!("oci://{host}/greeter");
    assert_has!(author.plugin(&format!("install {source}")).failure(), source, "manifest unknown");
    author.plugin(&format!("publish greeter.pibundle {source}")).ok();
    author.plugin(&format!("install {source} --project --yes")).ok();
    for version in ["10.0.0", "11.0.0-rc.1+a", "v12.0-beta"] {
        author.release(version, json!({"tools": true}));
        author.plugin(&format!("publish greeter.pibundle {source}")).ok();
    }
    assert_has!(teammate.plugin(&format!("inspect {source}")).ok().stdout, "greeter 10.0.0", "an unknown signer");
    assert_has!(teammate.plugin(&format!("inspect {source}:11.0.0-rc.1_a")).ok().stdout, "greeter 11.0.0-rc.1+a");

    teammate.write(".pi/pihost-lock.json", author.read(".pi/pihost-lock.json"));
    let mut terminal = teammate.plugin_on_terminal("install");
    assert_has!(reply(&terminal, "Trust it to sign greeter?", "y"), "(100%)");
    reply(&terminal, "and grant it this?", "y");
    assert_eq!((terminal.exit_code(), teammate.running(&[])), (Some(0), Some("1.0.0".into())));

    author.sh("find ../registry -name data -size +9k -exec truncate -s 5000 {} +");
    let before = teammate.traces();
    assert_has!(teammate.plugin("update --yes").failure(), "the download was cut short or damaged");
    assert_eq!(teammate.traces(), before);
}

#[test]
fn a_private_registry_takes_dockers_credentials_from_its_file_or_a_helper() {
    let workshop = Workshop::packed();
    certify(&workshop);
    let configuration = json!({
        "auth": {"htpasswd": {"realm": "test", "path": workshop.write("htpasswd", HTPASSWD)}},
        "http": {"tls": {"certificate": workshop.path("site.pem"), "key": workshop.path("site.key")}},
    });
    let Some((_registry, host)) = registry(&workshop, configuration) else { return };
    let (publish, verify) =
        (format!("publish greeter.pibundle oci://{host}/greeter:v1"), format!("verify oci://{host}/greeter:v1"));
    let log_in = |docker: Value| workshop.write("~/.docker/config.json", docker.to_string());
    assert_has!(securely(&workshop, &publish).failure(), "you are not logged in", format!("docker login {host}"));
    log_in(json!({"auths": {&host: {"auth": "YWRhOndyb25n"}}}));
    assert_has!(securely(&workshop, &verify).failure(), "it refused your credentials");
    log_in(json!({"auths": {"other.example": {"auth": AUTH}}}));
    assert_has!(securely(&workshop, &verify).failure(), "you are not logged in");

    log_in(json!({"auths": {&host: {"auth": AUTH}}}));
    assert_has!(workshop.plugin(&publish).failure(), "certificate");
    assert_eq!(
        securely(&workshop, &publish).ok().stdout,
        format!("Published greeter 1.0.0 as oci://{host}/greeter:v1\n")
    );
    securely(&workshop, &verify).ok();

    let answer = json!({"ServerURL": host, "Username": "ada", "Secret": "open-sesame"});
    workshop.write(
        "bin/docker-credential-vault",
        format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {host}' ] && echo '{answer}'"),
    );
    workshop.sh("chmod +x bin/*");
    let path = format!("{}:{}", workshop.path("bin").display(), std::env::var("PATH").unwrap());
    for docker in [json!({"credHelpers": {&host: "vault"}}), json!({"credsStore": "vault", "auths": {&host: {}}})] {
        log_in(docker);
        assert_has!(securely(&workshop, &verify).failure(), "config.json gave no credentials");
        let mut install = workshop.command(&["plugin", "install", &format!("oci://{host}/greeter:v1"), "--yes"]);
        Run::of(install.env("SSL_CERT_FILE", workshop.path("root.pem")).env("PATH", &path)).ok();
    }
    assert_lacks!(workshop.sh("cat ~/.pi/agent/pihost/*.json"), "open-sesame", AUTH);
}

#[test]
fn a_registry_that_wants_a_token_gets_one_from_its_token_server() {
    let (workshop, tokens) = (Workshop::packed(), Server::start());
    let claims = json!({
        "iss": "issuer", "aud": "registry", "sub": "ada", "exp": 4_000_000_000u64, "nbf": 0, "iat": 0,
        "access": [{"type": "repository", "name": "greeter", "actions": ["pull", "push"]}],
    });
    let token = workshop.sh(&format!(
        r#"openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=issuer -keyout issuer.key -out issuer.pem
        encode() {{ basenc --base64url -w0 | tr -d =; }}
        header=$(printf '{{"alg":"RS256","typ":"JWT","x5c":["%s"]}}' "$(sed /---/d issuer.pem | tr -d '\n')" | encode)
        signed=$header.$(printf %s '{claims}' | encode)
        printf %s "$signed.$(printf %s "$signed" | openssl dgst -sha256 -sign issuer.key | encode)""#
    ));
    tokens.route(move |request| {
        let is_ada = request.headers.get("authorization") == Some(&format!("Basic {AUTH}"));
        let is_public = !request.path.contains("push");
        Some(if is_ada || is_public {
            Reply::raw(200, json!({"token": token}).to_string())
        } else {
            Reply::raw(401, "")
        })
    });
    let auth = json!({"realm": tokens.origin, "service": "registry", "issuer": "issuer", "rootcertbundle": workshop.path("issuer.pem")});
    let Some((_registry, host)) = registry(&workshop, json!({"auth": {"token": auth}})) else { return };
    let publish = || workshop.command(&["plugin", "publish", "greeter.pibundle", &format!("oci://{host}/greeter")]);
    assert_has!(Run::of(&mut publish()).failure(), "you are not logged in");
    workshop.write("docker/config.json", json!({"auths": {format!("http://{host}"): {"auth": AUTH}}}).to_string());
    Run::of(publish().env("DOCKER_CONFIG", workshop.path("docker"))).ok();
    workshop.plugin(&format!("verify oci://{host}/greeter")).ok();
}

#[test]
fn bundles_and_keys_come_over_https_and_a_cut_download_leaves_nothing() {
    let workshop = Workshop::new();
    certify(&workshop);
    workshop.key("next");
    workshop.pack("next");
    workshop.sh("cut -d' ' -f1,2 ada.pub next.pub > ada.keys");
    let mut python = workshop.program("python3");
    python.args(["-c", include_str!("site.py")]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Daemon(python.spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let site = format!("https://127.0.0.1:{port}");

    let before = workshop.traces();
    assert_has!(workshop.plugin(&format!("trust greeter {site}/ada.keys")).failure(), "certificate");
    assert_has!(securely(&workshop, &format!("trust greeter {site}/cut/ada.keys")).failure(), "cut short");
    assert_has!(securely(&workshop, &format!("trust greeter {site}/")).failure(), "line 1", "not an SSH public key");
    assert_eq!(workshop.traces(), before);
    let trusted = securely(&workshop, &format!("trust greeter {site}/ada.keys")).ok().stdout;
    assert_has!(trusted, workshop.fingerprint("ada"), workshop.fingerprint("next"));

    let before = workshop.traces();
    let failures = [
        ("cut/greeter.pibundle".into(), "the download was cut short"),
        ("unsized/greeter.pibundle".into(), "cut short"),
        ("huge".into(), "larger than the limit of 128 MiB"),
        ("absent.pibundle".into(), "404"),
        (format!("moved/{}/greeter.pibundle", workshop.server.origin), "which is not HTTPS"),
        ("moved/".repeat(11), "redirects more than 10 times"),
    ];
    for (path, cause) in failures {
        assert_has!(securely(&workshop, &format!("install {site}/{path} --yes")).failure(), cause);
    }
    assert_eq!((workshop.traces(), workshop.server.requests().len()), (before, 0));

    assert_has!(securely(&workshop, &format!("install {site}/moved/greeter.pibundle --yes")).ok().stderr, "(100%)");
    workshop.write_plugin("10.0.0", json!({"tools": true}));
    workshop.pack("next");
    securely(&workshop, "update").ok();
    assert_eq!(workshop.running(&[]).unwrap(), "10.0.0");
}
