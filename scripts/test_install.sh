#!/usr/bin/env bash
# Installs the last commit without extras, from a wheel and then from a git URL, and uses it outside the checkout.
set -euo pipefail

repository=$(git rev-parse --show-toplevel)
commit=$(git rev-parse HEAD)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
export BLICKET_CACHE=$scratch/cache

"${PYTHON:-python3}" -m venv environment
PATH=$scratch/environment/bin:$PATH
mkdir source
git -C "$repository" archive "$commit" | tar -x -C source
pip wheel --quiet --no-deps ./source
rm -r source

cat >trials.csv <<'END'
participant,examples,query,response
ann,dalmatian,pug,0
ann,dalmatian,dalmatian,1
bo,dalmatian|beagle,pug,1
bo,dalmatian|beagle,tabby,0
END

for origin in blicket-*.whl "git+file://$repository@$commit"; do
  echo "== $origin"
  pip install --quiet --no-compile "$origin"
  blicket
  blicket check trials.csv --taxonomy imagenet
  test -s results/main-job/report.html
  test -s results/check/report.html
  rm -r results
  pip uninstall --quiet --yes blicket
done
