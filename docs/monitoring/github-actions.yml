# Save as .github/workflows/collectives.yml. The runner needs collbench on its PATH.
name: collectives

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 2 * * *"

permissions:
  contents: read

# Runs that share the hosts would slow each other down.
concurrency: collectives

jobs:
  gate:
    runs-on: [self-hosted, linux]
    timeout-minutes: 30
    env:
      # The launcher command, such as "srun -N 2". Empty: collbench starts them here.
      LAUNCHER: ${{ vars.COLLBENCH_LAUNCHER }}
      # To accept a slowdown or a new rank count, set this variable to the time in the message.
      SINCE: ${{ vars.COLLBENCH_SINCE }}
    steps:
      - uses: actions/cache/restore@v4
        with:
          path: history
          key: collbench-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: collbench-

      - name: Measure and compare
        run: |
          mkdir -p history
          rm -rf report
          flags=()
          if [ "$(grep -rl '^  "status": "passed"' history | wc -l)" -ge 5 ]; then
            flags=(--baseline history ${SINCE:+--since "$SINCE"})
          fi
          read -ra launcher <<<"$LAUNCHER"
          code=0
          "${launcher[@]}" collbench run --preset dashboard --format summary "${flags[@]}" \
            --output "history/$(date -u +%Y%m%dT%H%M%S).json" --output report/summary.md || code=$?
          cat report/summary.md >> "$GITHUB_STEP_SUMMARY" || true
          collbench report history --quiet --output report/trend.html || true
          exit "$code"

      # Slow runs are saved too: they show when the slowdown began. They count as baselines once it is accepted.
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() && github.ref == 'refs/heads/main' }}
        with:
          path: history
          key: collbench-${{ github.run_id }}-${{ github.run_attempt }}

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: collbench
          path: report

      # A self-hosted runner keeps its folder, and a pull request's run must not stay in it.
      - name: Clean up
        if: ${{ always() }}
        run: rm -rf history
