job:
  command: [python, node_check.py]
  extract:
    check_time: {regex: 'checked in (\S+) s', unit: s}
resources: {memory: 1G, time: 1m}
