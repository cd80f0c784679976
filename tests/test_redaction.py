"""`redact` hides every kind of secret, damages nothing else, and takes linear time."""

import ast
import random
import string
import time

import pytest
from support.product import ROOT

from jaxlock._util.console import short
from jaxlock.errors import redact

WEAK, RANDOM = "hunter2", "Zk3vQ9xLm2Tb7RwY5nHc"
COMMIT = "9fceb02d0ae598e95dc970b74767f19372d61af8"
SHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
KEY_LINES = [(RANDOM * 4)[n : n + 64] for n in range(3)]
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))

NAMED = r"""
https://me:@@@host/simple
https://@@@host/x.git
https://me:a/@@@host/x
postgres://me:@@@db:5432/x
--proxy me:@@@proxy:3128
cannot get https://me:@@
https://host/t/@@/conda-forge
https://host/token/@@/simple/
https://host/x.whl?X-Amz-Signature=@@&raw=1
https://host/x.whl?@@
https://host/cb#access_token=@@
Max retries exceeded with url: /v1/files?id=@@ (Caused by
host/v1?key=@@
password=@@
password=a(1@@
password={@@
https://host/a,b(1).whl?x=@@
PGPASSWORD=@@ psql
export HF_TOKEN="@@"
AWS_SECRET_ACCESS_KEY = @@
Server=db;Pwd=x;DB_PASS=@@;
//host/:_authToken=@@
{'hf_token': '@@', 'lr': 0.1}
{"apiKey":"@@"}
{\"client_secret\": \"@@\"}
{b'password': b'two words @@'}
{'password': 'it\'s @@'}
{'password': 'cut off @@
Namespace(lr=0.1, wandb_api_key='@@')
os.environ["HF_TOKEN"] = "@@"
os.environ.setdefault("HF_TOKEN", "@@")
token: str = "@@"
auth=('me', '@@')
  password: two words @@
  - api-key: @@
API key: @@
<password>@@</password>
machine host login me password @@
train.py --token @@ --lr 1
train.py --hf-token=@@
train.py --password '@@ x'
Command '['hf', 'login', '--token', '@@']' failed
curl -u me:@@ host
wandb login @@
Authorization: Bearer @@
authorization: Basic @@==
{'Authorization': 'token @@'}
('Authorization', 'Basic @@')
401 for Bearer @@
PRIVATE-TOKEN: @@
X-Api-Key: @@
Cookie: a=b; session=@@
f(token=g(password="@@"))
""".strip("\n").splitlines()
NAMED += ["password:\n  @@", "token: >-\n  @@", "with --token\n    @@", "Bearer\n  @@"]
NAMED += ["\x1b[32m'hf_token'\x1b[0m: \x1b[32m'@@'\x1b[0m", 'secret = """\na\n@@\n"""']

UNNAMED = """
https://host/@@/simple/
https://host/dl/@@/x-1.0-py3-none-any.whl
git+https://host/@@/x.git@main
https://host/dl/@@.tar.gz
see https://host/hooks/@@.
with url: /@@/simple/jax/
wandb.login(key="@@")
Invalid token '@@'
the API key is @@
""".strip().splitlines()

HARMLESS = f"""
jax==0.4.30 --hash=sha256:{SHA256}
its SHA-256 is {SHA256}, at commit {COMMIT}
cache_key={SHA256}
https://host/packages/e3/b0/{SHA256[4:]}/jax-0.4.30-py3-none-any.whl#sha256={SHA256}
https://host/root/pypi/+f/e3b/{SHA256[3:16]}/jax-0.4.30-py3-none-any.whl
https://host/store/{SHA256}/jax-0.4.30.tar.gz
https://host/conda-forge/linux-64/python-3.12.4-h194c7f8_0_cpython.conda
git+https://host/me/x.git@{COMMIT}#egg=x
git+https://host/me/x@fix/Zk3vQ9xLm2Tb7RwY
https://host/me/x/archive/{COMMIT}.zip
https://host/me/x/-/archive/{COMMIT}/x-{COMMIT}.tar.gz
https://raw.githubusercontent.com/me/x/{COMMIT}/setup.py
https://host/GoogleCloudPlatform/Llama-2-7B-Chat-GPTQ/manylinux2014_x86_64/20240501T120000Z/a
https://host/api/pypi/pypi-remote-2024-cache/simple/jax-cuda12-plugin/
https://host/x.zip?ref=main&raw=true
git+https://${{TOKEN}}@host/${{PATH_TOKEN}}/x?token=${{TOKEN}}
git+ssh://git@host/x.git
http://vault-secret:8200/v1 and http://localhost:8000.
gs://bucket/{RANDOM}/checkpoint
python:3.12@sha256:{SHA256}
max_tokens=512, num_tokens: 4096, tokens/s=1200.5, token_count=12
tokenizer=gpt2 --tokenizer t5-base --max-tokens 512 TOKENIZERS_PARALLELISM=false
pad_token='<pad>', eos_token="</s>", unk_token="[UNK]", bos_token_id=1, time per token: 0.03
key = jax.random.PRNGKey(0)
key, subkey = jax.random.split(key)
rng_key=Array([0, 42], dtype=uint32), key='params', KeyError: 'dropout'
token = lax.create_token()
token = tokens[0]
token = next_id
def f(token: jax.Array, password: str, secret=None):
login(token=args.token, password=password, api_key=os.environ["KEY"])
headers = {{"Authorization": f"Bearer {{token}}"}}
if token == "the":
["HF_TOKEN", "WANDB_API_KEY"]
tiktoken: 0.7.0, google-auth==2.30.0, secretstorage 3.3.3
forward_pass=12, PWD=/work, --password-file creds.txt, HF_TOKEN_PATH=/x
The password or token in requirements.txt:1 is kept out of jaxlock.d.
The server wants a Bearer token.
File "/lib/token.py", line 3, in hf_hub_download
""".strip().splitlines()


@pytest.mark.parametrize(
    ("form", "secret"),
    [(form, secret) for form in NAMED for secret in (WEAK, RANDOM)]
    + [(form, secret) for form in UNNAMED for secret in (RANDOM, COMMIT, COMMIT[:32])],
)
def test_secret_is_hidden(form, secret, monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # a login in it would be known as a variable's
    text = form.replace("@@", secret, 1)
    shown = redact(f"{text}\nthe next line")
    assert secret not in shown
    assert shown.endswith("\nthe next line")
    assert shown.count("\n") == text.count("\n") + 1
    assert redact(shown) == shown


@pytest.mark.parametrize(
    "prefix", ["ghp_", "github_pat_", "glpat-", "hf_", "sk-", "sk-proj-", "xoxb-", "pypi-Ag", "eyJ"]
)
def test_well_known_token_needs_no_name(prefix):
    assert redact(f"KeyError: '{prefix}{RANDOM * 2}'") == "KeyError: '***'"


@pytest.mark.parametrize("joint", ["\n", "\\n", " ", "\r\n    "])
@pytest.mark.parametrize("part", [slice(None), slice(-2), slice(2, None)])
def test_private_key_whole_or_cut(joint, part):
    shown = redact("before\n" + joint.join([BEGIN, *KEY_LINES, END][part]) + "\nafter it")
    assert RANDOM[:8] not in shown
    assert (shown[:7], shown[-9:]) == ("before\n", "\nafter it")


@pytest.mark.parametrize("text", HARMLESS)
def test_what_is_no_secret_stays(text):
    assert redact(text) == text


def test_values_of_secret_variables(monkeypatch, tmp_path):
    settings = {"MY_SERVICE_TOKEN": "a plain/phrase", "DB_PASSWORD": WEAK, "X_KEY": COMMIT}
    settings |= {"PIP_INDEX_URL": "https://me:open%40sesame@host", "MAX_TOKENS": "12345678"}
    settings |= {"SSH_KEY": str(tmp_path), "USE_AUTH": "true", "GIT_COMMIT": SHA256}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    secret = f"a plain/phrase, a%20plain%2Fphrase, {WEAK}, {COMMIT}, open@sesame"
    assert redact(secret) == "***, ***, ***, ***, ***"
    assert redact(harmless := f"12345678 {tmp_path} true {SHA256}") == harmless


def test_nearly_every_generated_token_in_a_path_is_found():
    chance, alphabet = random.Random(0), string.ascii_letters + string.digits
    tokens = ["".join(chance.choices(alphabet, k=chance.randint(16, 40))) for _ in range(2000)]
    assert sum(each in redact(f"https://host/{each}/x.whl") for each in tokens) < 20


def test_no_part_of_a_secret_survives_shortening(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", RANDOM)
    for most in range(10, 60):
        assert RANDOM[:3] not in short(f"it failed with {RANDOM} and more words after it", most)


def test_our_own_code_is_not_damaged():
    for path in [*(ROOT / "smoke_tests").rglob("*.py"), *(ROOT / "guest_tests").glob("*.py")]:
        assert redact(code := path.read_text(), is_code=True) == code


@pytest.mark.parametrize(
    "unit",
    [
        *("a", " ", "://", "://a:b", "http://a/", "/aB3", "@", "a=b:c", "?a&", "-", "eyJ", "-u a"),
        *("token", "token=", "key='", 'key="""', "key=(", "token ", "token>", "\\", "{", "<", "."),
        *(BEGIN, END, f"{RANDOM * 3}\n"),
    ],
)
def test_time_is_linear(unit):
    def seconds(size):
        text = f"@ https://host/{unit * (size // len(unit))} {END}"
        start = time.process_time()
        redact(text)
        return time.process_time() - start

    assert seconds(80_000) < 24 * seconds(10_000) + 0.1


def test_only_the_console_prints():
    """Any other `print` would go around the redaction."""
    package = ROOT / "src" / "jaxlock"
    printing = {
        path.relative_to(package).as_posix()
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("print", "sys.stdout.write")
    }
    # `run` prints only fixed text and what its stamp holds, which was redacted as it was stored.
    assert printing <= {
        "_util/console.py",
        "errors/__init__.py",
        "cli/run.py",
        "_util/activation.py",
        "migrate/learning/importer.py",  # it runs inside a trial, whose output is captured
    }


@pytest.mark.parametrize(
    "line",
    [
        'print("token:", token, "password=" + password)',
        'params["pageToken"] = page',
        "step(token=tok1, secret=s, auth=creds)",
        "f = lambda x:x@w",
        "# token: The last one.",
        'url = "https://host/uc?id=7&export=view"',
    ],
)
def test_code_passes_variables(line):
    assert redact(line, is_code=True) == line


@pytest.mark.parametrize(
    "line", ['f(token="@@")', "!login --token @@", "%env HF_TOKEN=@@", 'os.system("x --token @@")']
)
def test_code_holds_secrets_in_strings_and_commands(line):
    assert WEAK not in redact(line.replace("@@", WEAK), is_code=True)
