# @package _global_
# Runs the validation script of Raptor, an ONNX compiler for processing-in-memory machines.
# Raptor runs where it is, and is not frozen. The script has no options for the crossbars or the threshold.
script: ???              # validate.py, in Raptor's checkout, where it finds the simulator
model: ???               # an ONNX file
raptor_path: ???         # the compiler
onnx_include_dir: ???    # the folder for the script's --onnx-include-dir
python: ${trial.python}  # an interpreter that has the script's packages
iterations: 1
job:
  command: ["${trial.python}", -P, -m, jobs.crossbar.raptor, --python, "${python}", --script, "${script}",
            --model, "${model}", --raptor-path, "${raptor_path}", --onnx-include-dir, "${onnx_include_dir}",
            --project, "${trial.project}", --out, "${trial.dir}"]
  ok_exit: [0, 1]      # 1 is a FAIL, which the reader finds in the output
  requires:
    modules: [onnx]
    files: ["${script}", "${model}", "${raptor_path}", "${onnx_include_dir}"]
    hint: "This job needs `pip install onnx`, and the paths of a built Raptor."
compare: {axis: raptor_path}
