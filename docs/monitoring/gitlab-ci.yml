# Save as .gitlab-ci.yml, or include it. The runner needs collbench on its PATH.
#
# LAUNCHER holds the launcher command, such as "srun -N 2". To accept a slowdown or a new
# rank count, set the CI/CD variable SINCE to the time in the message.
collectives:
  tags: [gpu]
  timeout: 30m
  # Runs that share the hosts would slow each other down.
  resource_group: collectives
  variables:
    HISTORY_POLICY: pull
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        HISTORY_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # Merge requests see it only if "Use separate caches for protected branches" is off.
  cache:
    key: collbench
    paths: [history]
    policy: $HISTORY_POLICY
    # Slow runs are saved too: they show when the slowdown began. They count as baselines once it is accepted.
    when: always
  script:
    - |
      mkdir -p history
      flags=
      if [ "$(grep -rl '^  "status": "passed"' history | wc -l)" -ge 5 ]; then
        flags="--baseline history ${SINCE:+--since $SINCE}"
      fi
      code=0
      $LAUNCHER collbench run --preset dashboard --format summary $flags \
        --output "history/$(date -u +%Y%m%dT%H%M%S).json" --output report/junit.xml || code=$?
      collbench report history --quiet --output report/trend.html || true
      exit "$code"
  artifacts:
    when: always
    paths: [report]
    reports:
      junit: report/junit.xml
