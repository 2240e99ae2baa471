// Uses a port, an exec and a bind that is not shared, and prints what came of each.
// Usage: node testcontainers.mjs BUSYBOX_IMAGE
import { GenericContainer, Wait } from "testcontainers";

const image = process.argv[2];
const minutes = 60_000;

const server = await new GenericContainer(image)
  .withCommand(["sh", "-c", "echo hello >/index.html && exec httpd -f -h /"])
  .withExposedPorts(80)
  .withWaitStrategy(Wait.forHttp("/", 80))
  .withStartupTimeout(10 * minutes)
  .start();
try {
  const response = await fetch(`http://${server.getHost()}:${server.getMappedPort(80)}`);
  console.log("port:", (await response.text()).trim());
  console.log("exec:", (await server.exec(["cat", "/index.html"])).output.trim());
} finally {
  await server.stop({ timeout: 0 });
}

await new GenericContainer(image)
  .withCommand(["ls"])
  .withBindMounts([{ source: "/not/shared", target: "/x" }])
  .start()
  .catch((error) => console.log("bind:", error.message));
