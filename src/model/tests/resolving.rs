//! From names, options and variables to models. Nothing here sends a request.

use super::*;

const LOCAL: &str = "http://localhost:1/v1";

fn resolved(names: &[&str], base_url: Option<&str>, variables: &[(&str, &str)]) -> Result<Vec<Model>> {
    resolve(names, [base_url, None], Settings::default(), variables)
}

#[test]
fn a_name_may_hold_slashes_and_each_provider_has_its_own_address() {
    let variables = [("OPENAI_API_KEY", "sk-secret\r\n"), ("OPENAI_COMPATIBLE_BASE_URL", LOCAL)];
    let models = resolved(&["openai/gpt", "openai-compatible/Qwen/Qwen3"], None, &variables).unwrap();
    assert_eq!(models[0].key.as_deref(), Some("sk-secret"));
    assert_eq!(models[0].stored_settings().unwrap(), json!({}));
    assert_eq!((models[1].remote_name.as_str(), &models[1].key), ("Qwen/Qwen3", &None));
    assert_eq!(models[1].stored_settings().unwrap(), json!({"base_url": LOCAL}));
}

#[test]
fn the_openai_key_goes_to_another_provider_only_with_the_openai_address() {
    let key = |url, variables: &[_]| resolved(&["openai-compatible/m"], url, variables).unwrap().remove(0).key;
    let variables = [("OPENAI_API_KEY", "theirs"), ("OPENAI_BASE_URL", LOCAL), ("OPENAI_COMPATIBLE_API_KEY", "own")];
    assert_eq!(key(None, &variables[..2]).as_deref(), Some("theirs"));
    assert_eq!(key(Some(LOCAL), &variables[..2]), None);
    assert_eq!(key(None, &variables).as_deref(), Some("own"));
}

#[test]
fn what_cannot_work_is_refused() {
    let refusal = |names: &[&str], url, variables: &[_]| resolved(names, url, variables).err().unwrap().to_string();
    let url = Some(LOCAL);
    assert!(refusal(&["gpt"], url, &[]).contains("provider/name"));
    assert!(refusal(&["openai/"], url, &[]).contains("provider/name"));
    assert!(refusal(&["acme/gpt"], url, &[]).contains("unknown provider, `acme`"));
    assert!(refusal(&["openai/gpt"], None, &[("OPENAI_API_KEY", " ")]).contains("OPENAI_API_KEY is not set"));
    assert!(refusal(&["openai/gpt"], url, &[("OPENAI_API_KEY", "a\nb")]).contains("no key has"));
    assert!(refusal(&["openai-compatible/m"], None, &[]).contains("needs the address"));
    assert!(refusal(&["openai/a", "openai-compatible/b"], url, &[]).contains("cannot serve both"));
}
