groups:
  - name: pitchpipe
    rules:
      - alert: JitStorm
        # Start-up and tiering compile a lot for a minute or two; a steady service does not.
        expr: rate(dotnet_jit_compilation_time_seconds_total[2m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.process }} ({{ $labels.pid }}) spends {{ $value | humanizePercentage }} of a core compiling"

      - alert: PitchThrashing
        expr: |
          rate(pitchpipe_rejitted_methods_total[5m]) > 10
          and rate(pitchpipe_rejitted_methods_total[5m]) > 0.8 * rate(pitchpipe_pitched_methods_total[5m])
          or rate(pitchpipe_budget_yields_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.process }} ({{ $labels.pid }}) needs the code that it pitches: raise its budget"

      - alert: SlowSuspension
        expr: histogram_quantile(0.99, sum without (reason) (rate(pitchpipe_suspension_seconds_bucket[5m]))) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Threads of {{ $labels.process }} are slow to stop: see pitchpipe pauses -p {{ $labels.pid }}"

      - alert: StaleTarget
        expr: pitchpipe_sample_age_seconds > 60
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.process }} ({{ $labels.pid }}) has stopped giving samples"
