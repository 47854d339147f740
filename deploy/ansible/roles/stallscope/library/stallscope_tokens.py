"""An Ansible module for the correlator's host. It makes and returns the tokens that nodes lack."""

import hashlib
import re
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: stallscope_tokens
short_description: Make and return the tokens that stallscope's nodes lack
description:
  - A node keeps a token that the correlator knows, unless a newer one waits in the credentials folder.
  - A node whose token and name are both unknown gets none, so that a run never undoes a revocation.
  - The result holds secrets, so the task needs C(no_log).
options:
  credentials: {description: The credentials folder., type: path, required: true}
  program: {description: The stallscope command., type: path, required: true}
  nodes:
    description: For each node, its name as C(node), and as C(token_hash) the SHA-256 of its token, or empty text.
    type: list
    elements: dict
    required: true
"""


class Site:
    def __init__(self, module):
        self.module, self.folder = module, Path(module.params["credentials"])
        self.users, self.writers, self.user_by_hash = set(), set(), {}
        for line in (self.folder / "users").read_text(encoding="utf-8-sig").splitlines():
            name, _, rest = (part.strip() for part in line.partition(":"))
            if name and not name.startswith("#"):
                self.users.add(name)
                if "role=writer" in rest.lower().split():
                    self.writers.add(name)
                    self.user_by_hash.update(dict.fromkeys(re.findall(r"sha-256\$(\w+)", rest.lower()), name))

    def stored_token(self, name):
        """None if it was deleted after delivery."""
        path = self.folder / "tokens" / name
        return path.read_text(encoding="ascii").strip() if path.exists() else None

    def credentials(self, action, names, *options):
        if names:
            command = [self.module.params["program"], "credentials", action, "--credentials", str(self.folder)]
            status, _, error = self.module.run_command([*command, *options, "--", *names])
            if status:
                self.module.fail_json(msg=error.strip())


def deliveries(site, hashes):
    # A node that was set up by hand may have a token of another name, such as one with a domain.
    user_of = {node: site.user_by_hash.get(token_hash, node) for node, token_hash in hashes.items()}
    unknown = [node for node in hashes if hashes[node] not in site.user_by_hash]
    revoked = [node for node in unknown if hashes[node] and node not in site.users]
    # `add` refuses the name of a reader, so no node is given a reader's token.
    new = [node for node in unknown if node not in site.writers and node not in revoked]
    lost = [node for node in unknown if node in site.writers and site.stored_token(node) is None]
    tokens = {}
    if not site.module.check_mode:
        site.credentials("add", new, "--role", "writer")
        site.credentials("rotate", lost)
        site.credentials("revoke", lost, "--old")
        for node in hashes.keys() - revoked:
            token = site.stored_token(user_of[node])
            if token and hashlib.sha256(token.encode()).hexdigest() != hashes[node]:
                tokens[node] = token
    return {"changed": bool(new or lost), "tokens": tokens, "revoked": revoked}


def main():
    arguments = {
        "credentials": {"type": "path", "required": True},
        "program": {"type": "path", "required": True},
        "nodes": {"type": "list", "elements": "dict", "required": True},
    }
    module = AnsibleModule(arguments, supports_check_mode=True)
    hashes = {each["node"]: each["token_hash"] for each in module.params["nodes"]}
    if len(hashes) < len(module.params["nodes"]):
        module.fail_json(msg="two hosts have the same stallscope_node")
    try:
        module.exit_json(**deliveries(Site(module), hashes))
    except OSError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
