use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tempfile::TempDir;

use super::*;

const AGENT: &str = "agents: {a: {output: hi}}\n";

fn folder(config: impl AsRef<[u8]>, others: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("crosstie.yaml");
    std::fs::write(&path, config).unwrap();
    for (name, content) in others {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    (folder, path)
}

fn load(config: impl AsRef<[u8]>, others: &[(&str, &str)]) -> Result<Config, Error> {
    Config::load(&folder(config, others).1)
}

/// Each mistake as `LINE [TEXT] MESSAGE; SUGGESTION`.
fn mistakes(config: impl AsRef<[u8]>, others: &[(&str, &str)]) -> Vec<String> {
    let error = load(config, others).err().expect("a mistake");
    let mistakes = error.mistakes.into_iter().map(|it| {
        let (line, suggestion) = (it.line.unwrap(), it.suggestion.unwrap_or_default());
        format!("{line} [{}] {}; {suggestion}", it.text, it.message)
    });
    mistakes.collect()
}

/// Each configuration has one mistake, in which `*` stands for any text.
#[track_caller]
fn assert_mistakes(cases: &[(&str, &str)], wrap: impl Fn(&str) -> String) {
    let wrong = cases.iter().filter_map(|(config, expected)| {
        let found = mistakes(wrap(config), &[]);
        let mut runs = expected.split('*');
        let fits = runs.try_fold(found[0].as_str(), |rest, run| Some(rest.split_once(run)?.1));
        (found.len() > 1 || fits.is_none()).then(|| format!("{config}\n  {expected}\n  {found:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_defaults_are_local_and_beside_the_file() {
    let (folder, path) = folder(AGENT, &[]);
    let config = Config::load(&path).unwrap();
    assert_eq!(config.server.listen.to_string(), "127.0.0.1:7400");
    assert_eq!(
        config.server.data_dir.path(),
        folder.path().join(".crosstie")
    );
    assert_eq!(config.server.keep_alive, Duration::from_secs(3));
    assert_eq!(config.server.dedupe_window, Duration::from_hours(24));
    assert_eq!(config.limits.request_body, 32 << 20);
    assert!(!config.server.data_dir.path().exists());
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let yaml =
        "# Zoë's\nagents:\n  a:\n    description: |\n      Grüße\n      😀\n    output: hi\n";
    let json = "{\n\t\"agents\": {\"a\": {\"description\": \"Gr\\u00fc\\u00dfe\\n\\ud83d\\ude00\\n\",\n\t\"output\":\"hi\"}}}";
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let saved: [Vec<u8>; 6] = [
        yaml.into(),
        json.into(),
        format!("---\n{yaml}...\n").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
    ];
    for bytes in saved {
        let config = load(bytes, &[]).unwrap();
        assert_eq!(config.agents[0].card.description, "Grüße\n😀\n");
    }
    assert_eq!(
        mistakes(b"agents:\n  a: {output: Gr\xfc\xdfe}", &[]),
        ["2 [] this file is not UTF-8; save it again as UTF-8"]
    );
}

#[test]
fn scalars_follow_yaml_1_2_and_anchors_merge() {
    let config = "agents:
  a: &base
    version: 1.10
    description: no
    output: [no, on, 01234, 1_000, 9007199254740993, 7, 7.0, true, ~]
  b:
    <<: *base
    private: true";
    let config = load(config, &[]).unwrap();
    let b = &config.agents[1];
    assert_eq!(
        (&*b.card.version, &*b.card.description, b.private),
        ("1.10", "no", true)
    );
    let definition = b.definition.as_ref().unwrap();
    let output = r#"["no","on","01234","1_000",9007199254740993,7,7.0,true,null]"#;
    assert!(definition.contains(output), "{definition}");
}

#[test]
fn variables_fill_text_numbers_and_booleans_and_are_not_stored() {
    let config = "server:\n  listen: 127.0.0.1:${T_PORT}\n  keep_alive: ${T_UNSET:-7s}
limits:\n  running_tasks: ${T_PORT}\n  reply: ${T_UNSET:-2 MiB}
agents:\n  a:\n    private: ${T_YES}\n    description: ${T_TEXT} $${T_TEXT} ${PATH}\n    output: ${T_TEXT}";
    let env =
        "\u{feff}# note\r\nT_PORT=8000\r\nexport T_YES=true\rT_TEXT='a: [${{ b }}'\r\nPATH=no\r\n";
    let config = load(config, &[(".env", env)]).unwrap();
    assert_eq!(config.server.listen.port(), 8000);
    assert_eq!(config.server.keep_alive, Duration::from_secs(7));
    assert_eq!(
        (config.limits.running_tasks, config.limits.reply),
        (8000, 2 << 20)
    );
    let (agent, path) = (&config.agents[0], std::env::var("PATH").unwrap());
    assert!(agent.private);
    assert_eq!(
        agent.card.description,
        format!("a: [${{{{ b }}}} ${{T_TEXT}} {path}")
    );
    assert!(std::env::var_os("T_PORT").is_none());

    let definition = agent.definition.as_ref().unwrap();
    assert!(!definition.contains("a: ["), "{definition}");
    assert!(config.compiler().compile("a", definition).is_ok());
    let without = load(AGENT, &[])
        .unwrap()
        .compiler()
        .compile("a", definition);
    assert!(without.err().unwrap().contains("`T_YES` is not set"));
}

#[test]
fn a_value_in_dot_env_is_taken_as_written() {
    let config = "agents: {a: {description: '${T_KEY}', output: x}}";
    for (written, value) in [
        ("pa$word", "pa$word"),
        ("\"pa$word\" # note", "pa$word"),
        ("$2b$12$PATH", "$2b$12$PATH"),
        ("it's \"a\"#1", "it's \"a\"#1"),
        (r"C:\new\\x", r"C:\new\\x"),
        ("'${A}\né'", "${A}\né"),
    ] {
        let config = load(config, &[(".env", &format!("T_KEY={written}\n"))]).unwrap();
        assert_eq!(config.agents[0].card.description, value);
    }
}

#[test]
fn no_mistake_shows_a_value_from_the_environment() {
    let config =
        format!("limits:\n  json_depth: ${{T_KEY}}\nserver:\n  listen: ${{T_KEY}}\n{AGENT}");
    for (env, count) in [
        ("T_KEY=hunter2", 2),
        ("A=1\nT_KEY='hunter2", 1),
        ("A=1\nhunter2", 1),
        ("A=1\nT_KEY=${A}hunter2", 1),
    ] {
        let error = load(&config, &[(".env", env)]).err().unwrap();
        assert_eq!(
            (error.mistakes.len(), error.mistakes[0].line),
            (count, Some(2))
        );
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn a_schema_file_is_inlined_as_it_is() {
    let schema = r#"{"type": "object", "description": "${NOT_A_VARIABLE}"}"#;
    let config =
        "agents: {a: {input_schema: s.json, steps: [{parallel: [{ask: Q, schema: s.json}]}]}}";
    let config = load(config, &[("s.json", schema)]).unwrap();
    let definition = config.agents[0].definition.as_ref().unwrap();
    assert_eq!(definition.matches("NOT_A_VARIABLE").count(), 2);
    assert!(config.compiler().compile("a", definition).is_ok());

    let config = "agents:\n  a: {output: x, output_schema: s.json}";
    let broken = mistakes(config, &[("s.json", "{\n\"a\": 1,\n\"a\": 2}")]);
    assert!(
        broken[0].contains("s.json:3: the key `a` is given twice"),
        "{broken:?}"
    );
}

#[test]
fn a_client_needs_only_the_server_section() {
    let config = "server: {data_dir: d}\nmcp: {x: {command: \"${T_UNSET}\"}}\nagents: 5";
    let (folder, path) = folder(config, &[]);
    assert_eq!(
        Server::load(&path).unwrap().data_dir.path(),
        folder.path().join("d")
    );
}

#[test]
fn mistakes_are_reported_together_and_without_their_consequences() {
    let config = "server:
  lisen: 127.0.0.1:1
mcp:
  erp: {command: x, tools: {pay: {effect: irreversable}}}
agents:
  größe: {output: 'é ${{ inptu.text }}'}
  payer:
    steps:
      - id: lookup
        tol: erp.find
      - tool: epr.pay
        with: {a: '${{ steps.lookpu.data }}', b: '${T_UNSET}'}
      - agent: payr";
    assert_eq!(
        mistakes(config, &[]),
        [
            "2 [lisen] unknown key `lisen`; did you mean `listen`?",
            "4 [irreversable] unknown value `irreversable`; did you mean `irreversible`?",
            "6 [größe] `größe` cannot be an agent's name; use letters without accents, digits, `-` and `_`",
            "6 [inptu] unknown variable `inptu`; did you mean `input`?",
            "10 [tol] unknown key `tol`; did you mean `tool`?",
            "11 [epr] unknown MCP server `epr`; did you mean `erp`?",
            "12 [lookpu] unknown step `lookpu`; did you mean `lookup`?",
            "12 [T_UNSET] the environment variable `T_UNSET` is not set; set it, put it in `.env` \
             beside this file, or write `${T_UNSET:-default}`",
            "13 [payr] unknown agent `payr`; did you mean `payer`?",
        ]
    );
}

#[test]
fn mistakes_in_a_file() {
    let cases = [
        ("", "1 [] this file has no `agents`"),
        ("just words", "this file has no `agents`"),
        (
            "agent:\n  a: {}",
            "1 [agent] unknown key `agent`; did you mean `agents`?",
        ),
        ("agents: [a]", "1 [agents] `agents` holds names"),
        (
            "agents:\n  a: {output: x}\n  a: {output: y}",
            "3 [a] the key `a` is given twice",
        ),
        ("agents:\n\ta: {output: x}", "2 *indent with spaces"),
        ("agents:\n  a: *nowhere", "2 *not valid YAML"),
        (
            "agents:\n  a: {output: x}\n---\nagents: {}",
            "not valid YAML",
        ),
        ("agents:\n  a:\u{a0}b", "no-break space"),
        ("agents:\n  a:", "2 [a] this agent does nothing"),
    ];
    assert_mistakes(&cases, str::to_owned);
}

#[test]
fn mistakes_in_the_other_sections() {
    let cases = [
        (
            "server: {listen: '0.0.0.0:80'}",
            "1 ['0.0.0.0:80'] without `auth`",
        ),
        ("server: {listen: '[::]:80'}", "without `auth`"),
        (
            "server: {public_url: 'https://localhost.example.com'}",
            "without `auth`",
        ),
        (
            "server: {public_url: 'localhost:80'}",
            "expected an HTTP address",
        ),
        ("server: {listen: 8080}", "[8080] *`127.0.0.1:8080`"),
        (
            "server: {keep_alive: 3}",
            "[3] expected a length of time with its unit",
        ),
        ("server: {keep_alive: 0}", "must be above 0"),
        ("server: 5", "[5] expected keys with values"),
        (
            "limits: {reply: 16 megs}",
            "[16 megs] expected a whole size",
        ),
        (
            "limits: {running_tasks: 0}",
            "expected a whole number above 0, found 0",
        ),
        ("mcpServers: {}", "MCP servers go under `mcp`"),
        (
            "mcp: {m: {command: x, args: -v}}",
            "[-v] expected a list, found text",
        ),
        (
            "mcp: {m: {command: x, tools: {t: {approval: always}}}}",
            "[always] expected `never`",
        ),
        (
            "mcp: {m: {command: x, tools: {t: {approval: }}}}",
            "expected `never`",
        ),
        (
            "mcp: {m: {command: x, tools: {t: {approval: {expire: 1h}}}}}",
            "[expire] *`expires`?",
        ),
        (
            "mcp: {m: {command: x, tools: {t: {deny: }}}}",
            "a condition must be",
        ),
        ("mcp: {m: {command: x, env: {K: ${KEY}}}}", "quote it"),
    ];
    assert_mistakes(&cases, |section| format!("{section}\n{AGENT}"));
}

#[test]
fn mistakes_in_an_agent() {
    let cases = [
        ("output: ${{ true ? 1 : 2 }}", "3 *quote it"),
        ("output: ${{ {'a': 1} }}", "3 *quote it"),
        ("output: {a: ${{ input.text }}}", "3 *quote it"),
        ("output:\n      - ${{ true ? 1 : 2 }}", "4 *quote it"),
        ("output: ${{ 'a #1' }}", "is never closed*comment"),
        (
            "description: éééééééé😀😀😀😀😀😀😀😀\n    output: Note: this",
            "4 *quote it",
        ),
        ("output: |\n      a\n      ${{ inptu }}", "5 [inptu]"),
        ("output: 123456789012345678901234567890", "put it in quotes"),
        (
            "output: x\n    private: yes",
            "4 [yes] expected `true` or `false`",
        ),
        (
            "output: x\n    description: ${{ 1 }}",
            "an expression cannot be used here",
        ),
        (
            "output: x\n    artifacts: {a: b}",
            "4 [artifacts] *not both",
        ),
        (
            "output: x\n    input_modes: [text]",
            "`text` is not a media type",
        ),
        (
            "output: x\n    skills: [{name: n}]",
            "the key `id` is missing",
        ),
        (
            "output: x\n    input_schema: {type: strnig}",
            "not a usable JSON Schema: field `type`",
        ),
        (
            "output: x\n    input_schema: gone.json",
            "[gone.json] *no such file",
        ),
    ];
    assert_mistakes(&cases, |body| format!("agents:\n  a:\n    {body}"));
}

#[test]
fn mistakes_in_steps() {
    let cases = [
        ("{id: x}", "this step does nothing"),
        (
            "{ask: q, fail: f}",
            "[fail] a step cannot have both `ask` and `fail`",
        ),
        (
            "{ask: q, with: w}",
            "[with] `with` goes with `tool` or `resource`",
        ),
        ("{tool: m.pay, wiht: 1}", "[wiht] unknown key"),
        ("{tool: pay}", "for example `m.pay`"),
        (
            "{tool: m.pay, with: [1]}",
            "a tool's arguments are keys with values",
        ),
        ("{ask: q, if: input.text}", "a condition must be"),
        ("{ask: q, retry: 3}", "expected keys with values"),
        ("{ask: q, on_error: contineu}", "did you mean `continue`?"),
        ("{ask: q, timeout: 0s}", "no time"),
        (
            "{id: x, ask: q}, {id: x, ask: q}",
            "another step has the id `x`",
        ),
        (
            "{ask: '${{ steps.x.text }}'}, {id: x, ask: q}",
            "[x] step `x` has no result",
        ),
        (
            "{id: x, ask: q}, {ask: '${{ x.text }}'}",
            "did you mean `steps.x`?",
        ),
        (
            "{id: x-y, ask: q}, {ask: '${{ steps.x-y.text }}'}",
            "`steps['x-y']`",
        ),
        (
            "{parallel: [{id: x, ask: q}, {ask: '${{ steps.x }}'}]}",
            "has no result",
        ),
        (
            "{each: [1], steps: [{id: x, ask: q}]}, {ask: '${{ steps.x }}'}",
            "has no result",
        ),
        (
            "{each: '${{ item }}', steps: [{ask: q}]}",
            "only in the `steps` of an `each`",
        ),
        (
            "{each: input.data, steps: [{ask: q}]}",
            "`each` takes a list",
        ),
        ("{each: [1]}", "has no steps to run"),
    ];
    assert_mistakes(&cases, |steps| {
        format!("mcp: {{m: {{command: x}}}}\nagents: {{a: {{steps: [{steps}]}}}}")
    });
}

#[test]
fn the_schema_describes_what_is_read() {
    let schema = jsonschema::validator_for(&Config::schema()).unwrap();
    let example = include_str!("../example/onboarding/crosstie.yaml");
    let example = File::read(&folder(example, &[]).1).unwrap().document.value;
    schema.validate(&example).unwrap();
    let numbers = json!({
        "server": {"dedupe_window": 0},
        "limits": {"reply": 4096, "request_body": "1 MiB"},
        "agents": {"a": {"version": 1.5, "output": 7, "input_schema": {"type": "object"}}},
    });
    schema.validate(&numbers).unwrap();
    assert!(!schema.is_valid(&json!({"agents": {"a": {"stpes": []}}})));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_loads_or_shows_its_mistakes(
        at in 0..200_usize,
        removed in 0..4_usize,
        inserted in r#"(\$\{\{|\$\{|\}\}|: |- |&a |\*a|<<|[é😀\n\r\t"'#|>!\[\]{},?~0]){0,3}"#,
    ) {
        let config = "mcp: {m: {command: é}}\nagents:\n  a:\n    steps:\n      - id: x\n        tool: m.t
        with: {é: '${{ input.text }}'}\n      - ask: |\n          é ${{ steps.x.ok }}\n    output: [1, é]\n";
        let before = config.chars().take(at);
        let after = config.chars().skip(at + removed);
        let damaged: String = before.chain(inserted.chars()).chain(after).collect();
        if let Err(error) = load(damaged, &[]) {
            prop_assert!(error.to_string().contains("crosstie.yaml"));
        }
    }
}
