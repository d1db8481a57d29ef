apiVersion: v2
name: picket
description: A lock server with leases and fencing tokens, on a Redis that you provide
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
