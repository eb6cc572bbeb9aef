#!/usr/bin/env python3
"""Usage: many_clients.py PORT COUNT

Opens COUNT connections to an echo server on 127.0.0.1, and keeps them all open. It prints how many
of them were answered.
"""
import socket
import sys

port, count = (int(word) for word in sys.argv[1:])
clients = []
for _ in range(count):
    client = socket.create_connection(("127.0.0.1", port), timeout=20)
    client.sendall(b"x")
    if client.recv(1) == b"x":
        clients.append(client)
print(len(clients))
