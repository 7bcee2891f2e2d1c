# For "promtool test rules". Process 1 is in trouble in each way, and process 2 is busy but well.
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'dotnet_jit_compilation_time_seconds_total{pid="1",process="Shop"}', values: 0+15x20}
      - {series: 'dotnet_jit_compilation_time_seconds_total{pid="2",process="Well"}', values: 0+30x3 90+1x16}
      - {series: 'pitchpipe_pitched_methods_total{pid="1",process="Shop"}', values: 0+6000x20}
      - {series: 'pitchpipe_rejitted_methods_total{pid="1",process="Shop"}', values: 0+5900x20}
      - {series: 'pitchpipe_pitched_methods_total{pid="2",process="Well"}', values: 0+6000x20}
      - {series: 'pitchpipe_rejitted_methods_total{pid="2",process="Well"}', values: 0+900x20}
      - {series: 'pitchpipe_budget_yields_total{pid="2",process="Well"}', values: 3x20}
      - {series: 'pitchpipe_budget_yields_total{pid="3",process="Tight"}', values: 0+2x20}
      - {series: 'pitchpipe_suspension_seconds_bucket{pid="1",process="Shop",reason="gc",le="0.001"}', values: 0+50x20}
      - {series: 'pitchpipe_suspension_seconds_bucket{pid="1",process="Shop",reason="gc",le="0.25"}', values: 0+60x20}
      - {series: 'pitchpipe_suspension_seconds_bucket{pid="1",process="Shop",reason="gc",le="+Inf"}', values: 0+60x20}
      - {series: 'pitchpipe_suspension_seconds_bucket{pid="2",process="Well",reason="gc",le="0.001"}', values: 0+60x20}
      - {series: 'pitchpipe_suspension_seconds_bucket{pid="2",process="Well",reason="gc",le="+Inf"}', values: 0+60x20}
      - {series: 'pitchpipe_sample_age_seconds{pid="1",process="Shop"}', values: 0+60x20}
      - {series: 'pitchpipe_sample_age_seconds{pid="2",process="Well"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: JitStorm, exp_alerts: []}
      - eval_time: 15m
        alertname: JitStorm
        exp_alerts:
          - exp_labels: {severity: warning, pid: "1", process: Shop}
            exp_annotations: {summary: Shop (1) spends 25% of a core compiling}
      - eval_time: 15m
        alertname: PitchThrashing
        exp_alerts:
          - exp_labels: {severity: warning, pid: "1", process: Shop}
            exp_annotations: {summary: "Shop (1) needs the code that it pitches: raise its budget"}
          - exp_labels: {severity: warning, pid: "3", process: Tight}
            exp_annotations: {summary: "Tight (3) needs the code that it pitches: raise its budget"}
      - eval_time: 15m
        alertname: SlowSuspension
        exp_alerts:
          - exp_labels: {severity: warning, pid: "1", process: Shop}
            exp_annotations: {summary: "Threads of Shop are slow to stop: see pitchpipe pauses -p 1"}
      - eval_time: 15m
        alertname: StaleTarget
        exp_alerts:
          - exp_labels: {severity: warning, pid: "1", process: Shop}
            exp_annotations: {summary: Shop (1) has stopped giving samples}
