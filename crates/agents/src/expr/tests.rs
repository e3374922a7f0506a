use crosstie_a2a::{Json, Part, Payload};
use crosstie_engine::Content;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::{Place, Problem};

struct Input(Datum);

impl Scope for Input {
    fn variable(&self, name: &str) -> Option<&Datum> {
        (name == "input").then_some(&self.0)
    }
}

fn input(parts: Vec<Part>) -> Input {
    Input(Datum::done(parts.into()))
}

fn data(json: &str) -> Input {
    input(vec![Part::data(json.parse::<Json>().unwrap())])
}

fn compile(source: impl Into<Value>) -> Result<Template, Problem> {
    let vocabulary = Vocabulary {
        variables: &[Variable::content("input")],
        steps: None,
    };
    let (place, mut problems) = (Place::default().key("output"), Vec::new());
    let template = Template::compile(&Source(source.into()), vocabulary, &place, &mut problems);
    problems.pop().map_or(Ok(template), Err)
}

/// The JSON that an expression gives on this data, or its error.
fn evaluate(expression: &str, json: &str) -> String {
    let template = compile(format!("${{{{ {expression} }}}}")).unwrap();
    match template.json(&data(json)) {
        Ok(json) => json.to_string(),
        Err(error) => error.to_string(),
    }
}

fn content(source: impl Into<Value>, input: &Input) -> Content {
    compile(source).unwrap().content(input).unwrap()
}

#[test]
fn alone_it_keeps_its_type_and_in_text_it_is_interpolated() {
    let source = json!({
        "n": "${{ input.data.n }}",
        "block": "${{ input.data.n }}\n",
        "text": "${{ input.data.n }} of ${{ input.data.list }} for ${{ input.data.who }}",
        "plain": [1, null, "$${{ kept }}"],
    });
    let json = compile(source).unwrap();
    let json = json.json(&data(r#"{"n":7,"list":[1,"a"],"who":"Zoë"}"#));
    assert_eq!(
        json.unwrap().as_str(),
        r#"{"n":7,"block":7,"text":"7 of [1,\"a\"] for Zoë","plain":[1,null,"${{ kept }}"]}"#
    );
}

#[test]
fn what_it_yields_is_not_evaluated_again() {
    let text = Part::text("${{ 1 + 1 }} ${HOME}");
    let output = content("${{ input.text }}", &input(vec![text.clone()]));
    assert_eq!(output.parts, [text]);
}

#[test]
fn numbers_that_are_passed_along_keep_their_digits() {
    let numbers = "[7,7.0,2.50,9007199254740993,18446744073709551615,\
                   123456789012345678901234567890,1e400,-0,0.1000000000000000000001]";
    assert_eq!(evaluate("input.data", numbers), numbers);
    assert_eq!(evaluate("input.data.map(n, n)", numbers), numbers);
    assert_eq!(evaluate("[] + input.data", numbers), numbers);
    assert_eq!(evaluate("{'a': input.data[2]}", numbers), r#"{"a":2.50}"#);
    assert_eq!(evaluate("input.data[3] + 2", numbers), "9007199254740995");
    let ids = "[123456789012345678901234567890,123456789012345678901234567891]";
    assert_eq!(evaluate("input.data[0] == input.data[1]", ids), "false");
    let strings = evaluate("[string(input.data[0]), string(1.5), string(7)]", ids);
    assert_eq!(strings, r#"["123456789012345678901234567890","1.5","7"]"#);
}

#[test]
fn a_number_that_memory_would_round_is_refused() {
    let value = |json| compile("${{ input.data }}").unwrap().value(&data(json));
    let held = r#"[18446744073709551615, 0.10000000000000001, 1e30, "\" 123456789012345678901"]"#;
    assert_eq!(value(held).unwrap()[0], u64::MAX);
    for rounded in [
        r#"["\\", 18446744073709551617]"#,
        "0.1000000000000000000001",
        "100000000000000000000000",
    ] {
        let error = value(rounded).unwrap_err().to_string();
        assert!(error.contains("too many digits"), "{error}");
    }
}

#[test]
fn integers_and_doubles_mix() {
    for (expression, result) in [
        ("input.data.i * 0.19", "19.0"),
        ("input.data.d + input.data.i", "102.5"),
        ("input.data.i - 1", "99"),
        ("input.data.i / 8", "12"),
        ("input.data.i / 8.0", "12.5"),
        ("-input.data.d", "-2.5"),
        ("input.data.d < input.data.i && 2 < input.data.d", "true"),
        ("input.data.i == 100.0", "true"),
        ("math.round(input.data.d)", "3.0"),
        ("[input.data.i].map(n, n * 0.5 + 1)", "[51.0]"),
    ] {
        assert_eq!(
            evaluate(expression, r#"{"i":100,"d":2.5}"#),
            result,
            "{expression}"
        );
    }
}

#[test]
fn read_and_written_collections_compare_alike() {
    for expression in [
        "input.data == {'b': [1, {'c': 2.0}], 'a': 'x'}",
        "[1.0, {'c': 2}] == input.data.b",
        "input.data.b != [1]",
        "input.data.b[1] in [{'c': 2}]",
        "'a' in input.data && !('z' in input.data)",
        "size(input.data) == 2 && type(input.data.b) == list",
        "[input.data.a, 'y'].join('-').upperAscii() == 'X-Y'",
        "input.data.map(key, key).sort().join() == 'ab'",
        "cel.bind(b, input.data.b, b[0] + 1) == 2",
    ] {
        let data = r#"{"a": "x", "b": [1, {"c": 2}]}"#;
        assert_eq!(evaluate(expression, data), "true", "{expression}");
    }
}

#[test]
fn maps_are_walked_in_the_same_order_every_time() {
    let data = r#"{"z":1,"m":2,"a":3,"q":4}"#;
    assert_eq!(
        evaluate("input.data.map(k, k)", data),
        r#"["z","m","a","q"]"#
    );
    let literal = "{'e': 1, 'b': 2, 'd': 3, 'a': 4, 'c': 5}";
    assert_eq!(
        evaluate(&format!("{literal}.map(k, k).join()"), "0"),
        r#""abcde""#
    );
    assert_eq!(evaluate(literal, "0"), r#"{"a":4,"b":2,"c":5,"d":3,"e":1}"#);
}

#[test]
fn braces_in_strings_and_maps_do_not_end_an_expression() {
    assert_eq!(evaluate("{'a': {'b': '}}'}}", "0"), r#"{"a":{"b":"}}"}}"#);
    assert_eq!(
        evaluate(r#""\"}}" + r'\' + '''it's }}'''"#, "0"),
        r#""\"}}\\it's }}""#
    );
    assert_eq!(evaluate("1 // it's }}\n + 1", "0"), "2");
}

#[test]
fn a_whole_content_keeps_its_parts() {
    let file = Part {
        filename: "a.bin".into(),
        ..Payload::Raw(vec![0, 255].into()).into()
    };
    let parts = vec![Part::text("a"), file, Part::text("b")];
    let input = input(parts.clone());
    assert_eq!(content("${{ true ? input : 'no' }}", &input).parts, parts);
    let files = json!([{"filename": "a.bin", "media_type": "", "base64": "AP8="}]);
    assert_eq!(
        content("${{ [input.text, input.data, input.files] }}", &input).parts,
        [Part::data(json!(["a\nb", null, files]))]
    );
}

#[test]
fn absent_data_has_no_fields() {
    assert_eq!(evaluate("has(input.data.name)", "null"), "false");
    assert_eq!(
        evaluate("input.data.?name.orValue('you')", "null"),
        r#""you""#
    );
    assert_eq!(evaluate("input.data.?name", "{}"), "null");
    assert_eq!(evaluate("has(input.data.name)", r#"{"name":1}"#), "true");
}

#[test]
fn a_failure_names_its_place_and_cause() {
    for (expression, cause) in [
        ("input.data.total", "there is no field `total`"),
        (
            "input.data.none.total",
            "it reads a field of null, which has none",
        ),
        ("input.data.list[3]", "the list has no element 3"),
        ("'secret' + 1", "`+` does not apply to string and int"),
        ("input.data.none > 1", "`>` does not apply to null and int"),
        ("1.0 / 0", "division by zero"),
        (
            "input.data.none.map(x, x)",
            "expected a list or a map, found null",
        ),
    ] {
        assert_eq!(
            evaluate(expression, r#"{"none":null,"list":[]}"#),
            format!("the expression at `output` failed: {cause}")
        );
    }
}

#[test]
fn the_budget_ends_a_quadratic_expression_and_cannot_be_absorbed() {
    let list = Value::from_iter(0..50_000).to_string();
    assert_eq!(evaluate("size(input.data.map(n, n + 1))", &list), "50000");
    let quadratic = "input.data.all(a, input.data.exists(b, b == 0)) || true";
    assert!(evaluate(quadratic, &list).contains("at most 1000000 elements"));
}

#[test]
fn the_deepest_expression_that_compiles_also_runs() {
    for (open, close) in [
        ("1 + ", ""),
        ("[", "]"),
        ("int(", ")"),
        ("[1].map(x, ", " + 1)[0]"),
    ] {
        let nested = |depth| format!("${{{{ {}1{} }}}}", open.repeat(depth), close.repeat(depth));
        let compiled: Vec<_> = (1..200)
            .map_while(|depth| compile(nested(depth)).ok())
            .collect();
        assert!(
            (6..=33).contains(&compiled.len()),
            "{open}: {}",
            compiled.len()
        );
        compiled.last().unwrap().json(&data("0")).unwrap();
        let refusal = compile(nested(500)).unwrap_err().message;
        assert!(refusal.contains("at most 32 levels"), "{refusal}");
    }
}

#[test]
fn unknown_names_are_found_before_it_runs() {
    for (source, problem) in [
        (
            "${{ inptu.text }}",
            "unknown variable `inptu`; did you mean `input`?",
        ),
        (
            "${{ input.txt }}",
            "unknown field `txt`; did you mean `text`?",
        ),
        ("${{ input.amount }}", "did you mean `.data.amount`?"),
        (
            "${{ input.text.startswith('a') }}",
            "did you mean `startsWith`?",
        ),
        ("${{ [1].map(x, x) + [x] }}", "unknown variable `x`"),
        ("${{ input.text + }}", "this is not a CEL expression"),
        ("${{ true ? 1 }}", "mismatched input"),
        ("${{ }}", "this expression is empty"),
        ("${{ input.text }", "is never closed"),
        ("${input.text}", "`${{ expression }}`"),
    ] {
        let found = compile(source).unwrap_err().to_string();
        assert!(found.contains(problem), "{source}: {found}");
    }
}

fn with_variable(value: &str) -> Environment {
    [("V".to_owned(), value.to_owned())].into()
}

fn bound(source: &str, value: &str) -> Result<String, Problem> {
    let template = compile(bind(source, &with_variable(value), &Place::default())?)?;
    Ok(template.json(&data("5")).unwrap().to_string())
}

#[test]
fn the_environment_gives_text_or_inside_an_expression_a_number() {
    assert_eq!(bound("${V}", "007").unwrap(), r#""007""#);
    assert_eq!(bound("${V:-none} ${W:-a b}", "").unwrap(), r#""none a b""#);
    assert_eq!(bound("$${V} $$${V}", "x").unwrap(), r#""${V} $${V}""#);
    assert_eq!(bound("${{ input.data - ${V} }}", "-2.5").unwrap(), "7.5");
    let code = bound("${{ ${V} }}", "input.data").unwrap_err();
    assert_eq!(code.message, "`V` is not a number, `true` or `false`");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 128,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_value_from_the_environment_stays_data(value in r#"(\$\{\{|\}\}|[$'"\\{}\n é😀a1+])*"#) {
        let string = |text: String| Value::from(text).to_string();
        prop_assert_eq!(bound("${V}", &value).unwrap(), string(value.clone()));
        prop_assert_eq!(bound("${V}${{ 1 }}", &value).unwrap(), string(format!("{value}1")));
        prop_assert_eq!(bound("${{ '<${V}' + '>' }}", &value).unwrap(), string(format!("<{value}>")));
        prop_assert_eq!(expand("${V}", &with_variable(&value), &Place::default()).unwrap(), value);
    }

    #[test]
    fn escaped_text_is_itself(text in r#"[${}'" \\a\né]{0,12}"#) {
        let escaped = text.replace("${", "$${");
        prop_assert_eq!(bound(&escaped, "").unwrap(), Value::from(text).to_string());
    }

    #[test]
    fn no_text_makes_it_panic(text in r#"(\$\{\{|\}\}|\$\{V|input|[${}'"\\/r.é1\[\]?:, -]){0,12}"#) {
        if let Ok(template) = bind(&text, &with_variable("1"), &Place::default()).and_then(compile) {
            let _ = template.content(&data("{}"));
        }
    }
}
