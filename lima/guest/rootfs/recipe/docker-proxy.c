// Takes the place of Docker's docker-proxy, with the same arguments. dockerd starts one for each published port and
// IP version, and Docker's own needs megabytes and several threads, so 200 ports filled a small guest.
// It carries only what iptables does not: traffic to the guest's loopback, and from containers to a published port.
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// dockerd reads the outcome of the start from STATUS_FD. Past MAX_FLOWS UDP clients, the oldest is forgotten.
enum { STATUS_FD = 3, MAX_FLOWS = 1024 };

static char buffer[1 << 16];
static char **arguments;
static struct addrinfo *container;

static const char *option(const char *name) {
	for (char **each = arguments + 1; each[0] && each[1]; each += 2)
		if (strcmp(each[0], name) == 0) return each[1];
	return "";
}

static struct addrinfo *address(const char *ip, const char *port, int type) {
	struct addrinfo *found, hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = type};
	if (getaddrinfo(option(ip), option(port), &hints, &found) != 0) {
		dprintf(STATUS_FD, "1\n%s or %s is not valid", ip, port);
		exit(1);
	}
	return found;
}

static int dial(void) {
	int server = socket(container->ai_family, container->ai_socktype, 0);
	if (connect(server, container->ai_addr, container->ai_addrlen) == 0) return server;
	close(server);
	return -1;
}

// Each direction has a process, so one that is blocked never holds up the other.
static void copy(int from, int to) {
	ssize_t count, sent = 0;
	while (sent >= 0 && (count = read(from, buffer, sizeof buffer)) > 0)
		for (char *next = buffer; count > 0 && (sent = write(to, next, count)) >= 0; next += sent) count -= sent;
	shutdown(to, count == 0 ? SHUT_WR : SHUT_RDWR);
}

// A connection ends with the proxy, as dockerd stops that with the container.
static void relay(int client) {
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	int server = dial();
	pid_t other = server < 0 ? -1 : fork();
	if (other == 0) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		copy(client, server);
	} else if (other > 0) {
		copy(server, client);
		wait(NULL);
	}
}

static void serve_tcp(int listener) {
	for (;;) {
		int client = accept(listener, NULL, NULL);
		if (client < 0) sleep(1);
		if (client >= 0 && fork() == 0) {
			close(listener);
			relay(client);
			_exit(0);
		}
		close(client);
	}
}

static void serve_udp(int listener) {
	static struct pollfd sockets[1 + MAX_FLOWS];
	static struct sockaddr_storage clients[1 + MAX_FLOWS];
	sockets[0] = (struct pollfd){listener, POLLIN};
	for (int flows = 0, newest = 0; poll(sockets, 1 + flows, -1) >= 0 || errno == EINTR;) {
		ssize_t count;
		for (int i = 1; i <= flows; i++)
			if (sockets[i].revents && (count = recv(sockets[i].fd, buffer, sizeof buffer, MSG_DONTWAIT)) >= 0)
				sendto(listener, buffer, count, MSG_DONTWAIT, (struct sockaddr *)&clients[i], sizeof clients[i]);

		struct sockaddr_storage client = {0};
		socklen_t length = sizeof client;
		if ((count = recvfrom(listener, buffer, sizeof buffer, MSG_DONTWAIT, (struct sockaddr *)&client, &length)) < 0) continue;
		int flow = 1;
		while (flow <= flows && memcmp(&clients[flow], &client, length) != 0) flow++;
		if (flow > flows) {
			flow = newest = newest % MAX_FLOWS + 1;
			if (flow <= flows) close(sockets[flow].fd);
			else flows++;
			sockets[flow] = (struct pollfd){dial(), POLLIN};
			clients[flow] = client;
		}
		send(sockets[flow].fd, buffer, count, MSG_DONTWAIT);
	}
}

static void stop(int signal) { _exit(0); }

int main(int count, char **given) {
	arguments = given;
	int tcp = strcmp(option("-proto"), "tcp") == 0, type = tcp ? SOCK_STREAM : SOCK_DGRAM, on = 1;
	if (!tcp && strcmp(option("-proto"), "udp") != 0) return execv("/usr/sbin/docker-proxy", arguments);
	signal(SIGINT, stop);
	signal(SIGCHLD, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);

	struct addrinfo *host = address("-host-ip", "-host-port", type);
	container = address("-container-ip", "-container-port", type);
	int listener = socket(host->ai_family, type, 0);
	if (tcp) setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
	if (host->ai_family == AF_INET6) setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
	if (bind(listener, host->ai_addr, host->ai_addrlen) != 0 || tcp && listen(listener, SOMAXCONN) != 0) {
		// Clients look for these words, in lower case, as Go writes them.
		const char *cause = errno == EADDRINUSE ? "address already in use" : strerror(errno);
		dprintf(STATUS_FD, "1\nlisten %s %s:%s: bind: %s", option("-proto"), option("-host-ip"), option("-host-port"), cause);
		return 1;
	}
	dprintf(STATUS_FD, "0\n");
	close(STATUS_FD);
	(tcp ? serve_tcp : serve_udp)(listener);
	return 1;
}
