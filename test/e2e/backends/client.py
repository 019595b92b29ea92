"""Usage: client.py URL. Sends what urllib and requests make of ordinary calls, and fails on a refusal."""

import sys
from urllib.parse import urlencode
from urllib.request import urlopen

import requests

base = sys.argv[1]
values = {"namespace": "dév ops", "ids[]": [1, 2], "match[]": 'up{a="b;c"}', "flag": ""}
search = f"{base}/do/search?{urlencode(values, doseq=True)}"

urlopen(search).close()
urlopen(search, urlencode(values, doseq=True).encode()).close()
for response in [
    requests.get(f"{base}/do/search", params=values),
    requests.get(search, headers={"Content-Type": "application/json"}),
    requests.post(search),
    requests.post(search, data=values),
    requests.post(search, json=values),
    requests.post(f"{base}/do/rpc", json={"params": {"name": "é", "text": "\ud83d"}}),
    requests.post(
        f"{base}/orders/AB7",
        data={"payment_method": "card"},
        files={"file": ('a "method" é.txt', b"\xff\x00", "text/plain")},
    ),
]:
    if not response.ok:
        sys.exit(f"{response.request.headers} {response.text}")
