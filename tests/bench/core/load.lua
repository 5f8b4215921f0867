-- For wrk: POSTs the body after "--", and prints its figures and every latency as JSON.
function init(args)
  wrk.method = "POST"
  wrk.body = args[1]
end

function done(summary, latency)
  local counts = {}
  for i = 1, #latency do
    counts[i] = string.format("[%d, %d]", latency(i))
  end

  local failures = 0
  for _, count in pairs(summary.errors) do
    failures = failures + count
  end
  print(string.format('{"requests": %d, "microseconds": %d, "failures": %d, "latencies": [%s]}',
    summary.requests, summary.duration, failures, table.concat(counts, ", ")))
end
