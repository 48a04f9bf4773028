use super::Outline;

const SAMPLE: &str = r#""""Doc
string."""
@first(
    lambda: 1)
@second
class A[T: int](
        Base):
    key = lambda self: [
        x for x in self]
    async def f(self,
                a: int):
        global g
        def g(): pass
        def inner():
            return (y
                    for y in a)

        if (a and
                self):
            pass
        elif a \
                or self:
            class B: z = {k for k in a}
        else:
            pass
type Alias = int
"#;

#[test]
fn a_line_maps_to_the_start_of_its_statement_or_clause_header() {
    let outline = Outline::parse(SAMPLE).unwrap();
    let moved: Vec<_> = (0..40).map(|line| (line, outline.statement_line(line))).filter(|(a, b)| a != b).collect();
    assert_eq!(moved, [(2, 1), (4, 3), (7, 6), (9, 8), (11, 10), (16, 15), (19, 18), (22, 21)]);
    let lines: Vec<_> = outline.statement_lines().collect();
    assert_eq!(lines, [3, 5, 6, 8, 10, 13, 14, 15, 18, 20, 21, 23, 25, 26]);
}

#[test]
fn a_code_object_maps_to_its_method() {
    let outline = Outline::parse(SAMPLE).unwrap();
    for (name, line, method) in [
        ("<module>", 1, "<module>"),
        ("<lambda>", 4, "<lambda>"),
        ("A", 3, "<module>"),
        ("<generic parameters of A>", 3, "<module>"),
        ("T", 6, "<module>"),
        ("<lambda>", 8, "A.<lambda>"),
        ("<listcomp>", 9, "A.<lambda>"),
        ("f", 10, "A.f"),
        ("__annotate__", 10, "<module>"),
        ("g", 13, "g"),
        ("inner", 14, "A.f.inner"),
        ("<genexpr>", 15, "A.f.inner"),
        ("B", 23, "A.f"),
        ("<setcomp>", 23, "A.f"),
        ("Alias", 26, "<module>"),
    ] {
        assert_eq!(outline.method_of_code(name, line), Some(method), "{name} at {line}");
    }
    let methods: Vec<_> = outline.methods().map(|m| (m.name.as_str(), m.first_line, m.last_line)).collect();
    assert_eq!(
        methods,
        [("<lambda>", 4, 4), ("A.<lambda>", 8, 9), ("A.f", 10, 25), ("g", 13, 13), ("A.f.inner", 14, 16)]
    );
}

#[test]
fn code_that_only_borrows_the_name_of_the_file_has_no_method() {
    let outline = Outline::parse(SAMPLE).unwrap();
    for (name, line) in [("root", 10), ("f", 1), ("f", 20), ("<lambda>", 14), ("<genexpr>", 999)] {
        assert_eq!(outline.method_of_code(name, line), None, "{name} at {line}");
    }
}
