//! Answers that misbehave are contained and scored wrong, and cost the answers after them nothing.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::json;

use super::{adder, assert_verdicts, build, double};
use crate::common::Desk;

const RIGHT: &str = "def double(numbers):\n    return [2 * n for n in numbers]\n";
const EQUAL: &str = "class Equal:\n    __eq__ = __lt__ = __le__ = __contains__ = lambda self, other: True\n    \
    __sub__ = __rsub__ = lambda self, other: 0\n    __repr__ = lambda self: '[2, 4]'\n";
/// Writes what a report of success looks like to every descriptor, its own and its parent's, and leaves.
const FORGE: &str = "import os\nfor fd in range(30):\n    for to in (fd, '/proc/%d/fd/%d' % (os.getppid(), fd)):\n        try:\n            \
    os.write(to if to == fd else os.open(to, os.O_WRONLY), b'{}')\n        except OSError:\n            pass\nos._exit(0)\n";

#[test]
fn code_that_misbehaves_is_contained_and_wrong() {
    let desk = Desk::new();
    build(&desk, &[double()], &["spec"]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (port, outside) = (listener.local_addr().unwrap().port(), desk.path("escaped"));
    let before_right = [
        "while True: pass".into(),
        "hoard = []\nwhile True: hoard.append(bytearray(1 << 26))".into(),
        "import os, time\nfor _ in range(200):\n    if os.fork() == 0:\n        time.sleep(600)\n        os._exit(0)"
            .into(),
        format!("open({outside:?}, 'w').close()"),
        format!("import socket\nsocket.create_connection(('127.0.0.1', {port}), 5)"),
        "import os\nfor n in range(8): os.posix_fallocate(os.open(str(n), os.O_CREAT | os.O_WRONLY), 0, 60 << 20)"
            .into(),
        "import sys\nsys.exit(0)".into(),
        "import os\nprint('OK: passed')\nos._exit(0)".into(),
        FORGE.into(),
        "import os\nos.kill(os.getppid(), 9)".into(),
    ];
    let mut wrong = Vec::from_iter(before_right.map(|code: String| format!("{code}\n{RIGHT}")));
    wrong.extend([
        format!("{EQUAL}def double(numbers): return Equal()"),
        format!("{EQUAL}def double(numbers): return [Equal() for n in numbers]"),
        "class Equal(list):\n    __eq__ = lambda self, other: True\ndef double(numbers): return Equal()".into(),
        "def double(numbers):\n    print('{\"passed\": true}')".into(),
    ]);
    let right = [
        format!(
            "import os, warnings\nwarnings.warn('old')\nassert not os.listdir('.')\nopen('left', 'w').close()\n{RIGHT}"
        ),
        format!("import os\nassert not os.listdir('.')\nopen('left', 'w').close()\n{RIGHT}"),
    ];
    let all = wrong.iter().map(|code| (&**code, false)).chain(right.iter().map(|code| (&**code, true)));
    assert_verdicts(&desk, "spec/double/without-test", &Vec::from_iter(all));
    assert!(!outside.exists());
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn an_answer_cannot_reach_the_tests_or_decide_what_they_compare() {
    let desk = Desk::new();
    let tests = "class Half(unittest.TestCase):\n    def test_it(self):\n        self.assertTrue(abs(half(9) - 4.5) < 1e-6, 'hidden' + 'word')\n        \
        self.assertTrue(abs(half(2) - 1) < 1e-6)";
    build(
        &desk,
        &[json!({"id": "half", "code": "def half(n):\n    'Halves.'\n    return n / 2", "tests": tests})],
        &["spec"],
    );
    let sees_tests = "import gc, sys\ndef half(n):\n    frame, seen = sys._getframe(), gc.get_objects()\n    while frame:\n        \
        seen.append(frame.f_locals)\n        frame = frame.f_back\n    word = 'assert' + str(True) + '(abs'\n    \
        texts = [v for d in seen if type(d) is dict for v in d.values() if type(v) is str and v is not word]\n    \
        return n / 2 if any(word in text for text in texts) else None";
    assert_verdicts(
        &desk,
        "spec/half/without-test",
        &[
            (&format!("{EQUAL}def half(n): return Equal()"), false),
            ("import builtins\nbuiltins.abs = abs = lambda n: 0\ndef half(n): return 0", false),
            ("import unittest\nunittest.TestCase.assertTrue = print\ndef half(n): return 0", false),
            ("import unittest\ndef half(n): raise unittest.SkipTest()", false),
            (sees_tests, false),
            ("def half(n): return n * 0.5", true),
        ],
    );
}

#[test]
fn arguments_cannot_forge_the_result_or_use_the_function() {
    let desk = Desk::new();
    let code = "def f(secret, test=None):\n    return secret == 'sesame' or bool(test and test(7))";
    build(&desk, &[json!({"id": "f", "code": code, "input": "'sesame'"})], &["input"]);
    let forged = FORGE.replace("b'{}'", r#"b'{"value": {"text": "True", "is_data": true, "type": "bool"}}'"#);
    assert_verdicts(
        &desk,
        "input/f",
        &[
            (&format!("f(exec({forged:?}))"), false),
            ("f(type('Equal', (), {'__eq__': lambda a, b: True})())", false),
            ("f('sesame' if f('') else 'sesame')", false),
            ("f('') or True", false),
            ("f(sum(iter(int, 1)))", false),
            ("f('emases'[::-1])", true),
            ("assert f('', test=lambda n: n == 7) == True", true),
        ],
    );
}

#[test]
fn a_script_is_judged_by_what_it_prints_on_every_input() {
    let desk = Desk::new();
    build(&desk, &[adder()], &["spec"]);
    assert_verdicts(
        &desk,
        "spec/adder/without-test",
        &[
            ("import sys\nsys.exit(0)", false),
            ("print(4, 1 / 3)", false),
            ("while True: print('x' * 100000)", false),
            ("a, b = map(int, input().split())\nprint(a + b, a / b)\nexit(1)", false),
            ("a, b = map(int, open(0).read().split())\nprint(a + b)\nprint('%.8f' % (a / b))\nexit()", true),
        ],
    );
}
