"""Uses a port, an exec and a bind that is not shared, and prints what came of each.

Usage: python3 docker_sdk.py BUSYBOX_IMAGE
"""

import sys
import urllib.request

import docker


def main(image: str) -> None:
    client = docker.from_env(timeout=600)
    # httpd listens before it goes to the background.
    script = "echo hello >/index.html && httpd -h / && echo listening && exec sleep 1000"
    server = client.containers.run(image, ["sh", "-c", script], ports={"80/tcp": None}, detach=True)
    try:
        next(server.logs(stream=True))
        server.reload()
        with urllib.request.urlopen(f"http://localhost:{server.ports['80/tcp'][0]['HostPort']}") as response:
            print("port:", response.read().decode().strip())
        print("exec:", server.exec_run(["cat", "/index.html"]).output.decode().strip())
    finally:
        server.remove(force=True)

    try:
        client.containers.create(image, ["ls"], volumes=["/not/shared:/x"])
    except docker.errors.APIError as error:
        print("bind:", error.explanation)


main(sys.argv[1])
