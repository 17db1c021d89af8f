algorithm: selection
count: 5000
