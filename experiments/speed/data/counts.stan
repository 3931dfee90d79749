// The fields of Counts in peers.py.
int n_rows, n_cells, n_hypotheses;
array[n_rows, n_cells] int yeses, answers;
matrix[n_cells, n_hypotheses] inside, outside, covered;
vector[n_hypotheses] leaves;
vector[2] prior;
