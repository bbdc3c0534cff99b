import base64
import hmac
import json
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from verify_third import verify_thirds_signature

ROOT = Path(__file__).resolve().parents[2]
TEXT = '{"name":"Zoë"}'
BODY = TEXT.encode()


def sign(secret, at=None):
    at = at or int(time.time())
    return f"t={at},v1={hmac.digest(secret.encode(), f'{at}.{TEXT}'.encode(), 'sha256').hex()}"


class Verifier(unittest.TestCase):
    def test_decides_each_shared_vector(self):
        vectors = json.loads((ROOT / "crates/signature/tests/signature-vectors.json").read_bytes())
        self.assertTrue(vectors)
        for case in vectors:
            body = base64.b64decode(case["body_base64"])
            verdict = verify_thirds_signature(body, case["header"], case["secrets"], case["now"])
            self.assertIs(verdict, case["valid"], case["name"])

    def test_takes_each_form_of_raw_body_on_the_real_clock(self):
        for raw in [BODY, TEXT, bytearray(BODY), memoryview(BODY)]:
            self.assertTrue(verify_thirds_signature(raw, sign("secret"), ["secret"]))
        self.assertTrue(verify_thirds_signature(BODY, sign("secret").encode(), ["secret"]))
        self.assertFalse(verify_thirds_signature(BODY, sign("secret", 1), ["secret"]))
        self.assertFalse(verify_thirds_signature(BODY, sign("secret", 1), ["secret"], float("nan")))

    def test_parsed_json_raises_a_clear_error(self):
        for parsed in [json.loads(TEXT), [], None]:
            with self.assertRaisesRegex(TypeError, "not parsed JSON"):
                verify_thirds_signature(parsed, "", ["secret"])

    def test_no_header_makes_it_raise(self):
        for header in [None, 7, {}, [sign("secret")], "\ud800", "t=,v1=", "t=²,v1=a", b"t=\xff"]:
            self.assertFalse(verify_thirds_signature(BODY, header, ["secret"]))

    def test_a_lone_secret_is_one_secret_and_an_unset_one_is_none(self):
        self.assertTrue(verify_thirds_signature(BODY, sign("secret"), "secret"))
        self.assertFalse(verify_thirds_signature(BODY, sign("s"), "secret"))
        self.assertFalse(verify_thirds_signature(BODY, sign(""), [None, ""]))
        with self.assertRaisesRegex(TypeError, "secrets must be"):
            verify_thirds_signature(BODY, sign("s"), b"secret")

    def test_the_package_installs_and_runs(self):
        with tempfile.TemporaryDirectory() as folder:
            install = ["pip", "install", "--quiet", "--no-index", "--no-build-isolation", "--target", folder]
            subprocess.run([sys.executable, "-m", *install, ROOT / "sdk/python"], check=True)
            call = f"verify_thirds_signature({BODY!r}, {sign('secret')!r}, ['secret'])"
            use = [sys.executable, "-E", "-c", f"from verify_third import *; print({call})"]
            self.assertEqual(subprocess.check_output(use, cwd=folder, text=True), "True\n")
            self.assertTrue(Path(folder, "verify_third/py.typed").exists())
