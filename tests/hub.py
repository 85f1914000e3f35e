"""A loopback Hub: as much of the API as the real client needs to push and fetch small repositories."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import yaml


class Repo:
    def __init__(self):
        self.commits, self.refs, self.private = {}, {}, False
        self.commit({})

    def commit(self, files):
        sha = hashlib.sha1(repr((len(self.commits), id(self), sorted(files))).encode()).hexdigest()
        self.commits[sha], self.refs["main"] = files, sha
        return sha

    @property
    def files(self):
        return self.commits[self.refs["main"]]


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repos, self.requests = {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def publish(self, repo_id, folder):
        files = {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
        return self.repos.setdefault(repo_id, Repo()).commit(files)

    def downloads(self, repo_id):
        found = (
            re.search(rf"{repo_id}/resolve/\w+/(.*)", path) for verb, path in self.requests if verb == "GET"
        )
        return {match[1] for match in found if match}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send(self, body=b"{}", status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content_Length": len(body)}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer(self):
        hub, path = self.server, unquote(urlparse(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append((self.command, path))
        if path == "/api/validate-yaml":
            return self.send()
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            if name not in hub.repos:
                hub.repos[name] = Repo()
                hub.repos[name].private = asked.get("visibility") == "private" or bool(asked.get("private"))
            return self.send({"url": f"{hub.url}/{'datasets/' * (asked.get('type') == 'dataset')}{name}"})

        route = re.fullmatch(
            r"(?:/api)?(?:/datasets|/models)?/([^/]+/[^/]+)(?:/(\w+)(?:/([^/]+)(?:/(.*))?)?)?", path
        )
        if not route or route[1] not in hub.repos:
            return self.send(status=404, X_Error_Code="RepoNotFound")
        name, action, revision, file = route.groups()
        repo = hub.repos[name]
        sha = repo.refs.get(revision or "main", revision)
        if sha not in repo.commits:
            return self.send(status=404, X_Error_Code="RevisionNotFound")
        files = repo.commits[sha]

        match action, self.command:
            case (None | "revision", _):
                card = files.get("README.md", b"").decode().split("---")
                siblings = [{"rfilename": path} for path in files]
                data = yaml.safe_load(card[1]) if len(card) > 2 else None
                self.send({"id": name, "sha": sha, "siblings": siblings, "cardData": data})
            case ("refs", _):
                refs = [{"name": ref, "ref": ref, "targetCommit": at} for ref, at in repo.refs.items()]
                self.send({"branches": refs[:1], "tags": refs[1:], "converts": []})
            case ("tree", _):
                self.send(
                    [{"type": "file", "path": p, "size": len(b), "oid": _oid(b)} for p, b in files.items()]
                )
            case ("resolve", _) if file in files:
                self.send(files[file], X_Repo_Commit=sha, ETag=f'"{_oid(files[file])}"')
            case ("resolve", _):
                self.send(status=404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
            case ("preupload", _):
                listed = json.loads(body)["files"]
                self.send(
                    {
                        "files": [
                            {"path": f["path"], "uploadMode": "regular", "shouldIgnore": False}
                            for f in listed
                        ]
                    }
                )
            case ("commit", _):
                files = dict(files)
                for line in map(json.loads, body.splitlines()):
                    if line["key"] == "file":
                        files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                    elif line["key"] == "deletedFile":
                        del files[line["value"]["path"]]
                sha = repo.commit(files)
                self.send({"commitOid": sha, "commitUrl": f"{hub.url}/datasets/{name}/commit/{sha}"})
            case ("tag", "POST"):
                repo.refs[json.loads(body)["tag"]] = sha
                self.send()
            case ("tag", "DELETE"):
                del repo.refs[revision]
                self.send()
            case _:
                self.send(status=404)

    do_GET = do_HEAD = do_POST = do_DELETE = answer


def _oid(content):
    return hashlib.sha1(content).hexdigest()
