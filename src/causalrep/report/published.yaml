# Figures as the papers print them: [mean, standard deviation]. `ours` names the rows that stand beside each.
# Accuracies are in percent.
sem_identity:
  - source: ICRL, Table 1 (Identity)
    splits: &sigmas [train, sigma_5, sigma_20, sigma_100]
    rows:
      - {name: ERM, ours: [erm], values: [[0.00, 0.00], [0.00, 0.00], [0.00, 0.00], [0.00, 0.00]]}
      - {name: IRM, ours: [irm], values: [[0.00, 0.00], [0.00, 0.00], [0.00, 0.00], [0.00, 0.00]]}
      - {name: F-IRM game, ours: [f_irm_game], values: [[0.81, 0.37], [0.84, 0.33], [1.18, 0.32], [9.58, 17.10]]}
      - {name: V-IRM game, ours: [v_irm_game], values: [[0.80, 0.24], [1.32, 0.44], [9.66, 10.86], [241.01, 301.52]]}
      - {name: ICRL, ours: [icrl_paper, icrl_paper@guarded, icrl], values: [[0.01, 0.03], [0.08, 0.02], [0.45, 0.06], [1.00, 0.02]]}
sem_linear:
  - source: ICRL, Table 1 (Linear)
    splits: *sigmas
    rows:
      - {name: ERM, ours: [erm], values: [[0.00, 0.00], [0.00, 0.00], [0.00, 0.00], [0.00, 0.00]]}
      - {name: IRM, ours: [irm], values: [[0.00, 0.00], [0.00, 0.00], [0.00, 0.00], [0.00, 0.00]]}
      - {name: F-IRM game, ours: [f_irm_game], values: [[0.99, 0.01], [1.00, 0.01], [1.01, 0.00], [1.11, 0.16]]}
      - {name: V-IRM game, ours: [v_irm_game], values: [[0.89, 0.22], [1.69, 1.46], [14.72, 27.57], [380.88, 759.94]]}
      - {name: ICRL, ours: [icrl_paper, icrl_paper@guarded, icrl], values: [[0.01, 0.03], [0.03, 0.01], [0.49, 0.02], [1.02, 0.03]]}
sem_nonlinear:
  - source: ICRL, Table 1 (Nonlinear)
    splits: *sigmas
    rows:
      - {name: ERM, ours: [erm], values: [[0.06, 0.01], [0.20, 0.06], [6.56, 6.01], [220.79, 229.97]]}
      - {name: IRM, ours: [irm], values: [[0.08, 0.01], [0.20, 0.04], [5.06, 3.06], [149.60, 104.85]]}
      - name: F-IRM game
        ours: [f_irm_game]
        values: [[64.48, 42.18], [954.42, 634.18], [15606.28, 10435.44], [360114.72, 241206.47]]
      - {name: V-IRM game, ours: [v_irm_game], values: [[0.90, 0.21], [1.74, 0.34], [24.72, 16.34], [780.67, 729.68]]}
      - {name: ICRL, ours: [icrl_paper, icrl_paper@guarded, icrl], values: [[0.31, 0.03], [0.80, 0.02], [3.02, 0.12], [30.38, 3.67]]}
  - source: ICRL, Table 4
    splits: *sigmas
    rows:
      - {name: ICRL-VAE, ours: [icrl_vae, icrl_vae@guarded], values: [[0.26, 0.09], [4.26, 4.00], [42.03, 48.67], [1174.96, 1385.81]]}
      - {name: ICRL-iVAE, ours: [icrl_paper, icrl_paper@guarded], values: [[0.31, 0.03], [0.80, 0.02], [3.02, 0.12], [30.38, 3.67]]}
colored_fashion:
  - source: ICRL, Table 2
    splits: [train, test]
    rows:
      - {name: ERM, ours: [erm], values: [[83.17, 1.01], [22.46, 0.68]]}
      - {name: ERM 1, ours: [erm_single@1], values: [[81.33, 1.35], [33.34, 8.85]]}
      - {name: ERM 2, ours: [erm_single@2], values: [[84.39, 1.89], [13.16, 0.82]]}
      - {name: Robust min-max, ours: [min_max], values: [[82.81, 0.11], [29.22, 8.56]]}
      - {name: F-IRM game, ours: [f_irm_game, f_irm_game@dense], values: [[62.31, 2.35], [69.25, 5.82]]}
      - {name: V-IRM game, ours: [v_irm_game, v_irm_game@dense], values: [[68.96, 0.95], [70.19, 1.47]]}
      - {name: IRM, ours: [irm, irm@oracle], values: [[75.01, 0.25], [55.25, 12.42]]}
      - {name: ICRL, ours: [icrl_paper, icrl, auto], values: [[74.32, 0.43], [73.14, 0.56]]}
      - {name: ERM grayscale, ours: [oracle@grayscale], values: [[74.79, 0.37], [74.67, 0.48]]}
      - {name: Optimal, ours: [], values: [[75], [75]]}
colored_mnist:
  - source: ICRL, Table 3
    splits: [train, test]
    rows:
      - {name: ERM, ours: [erm], values: [[84.88, 0.16], [10.45, 0.66]]}
      - {name: ERM 1, ours: [erm_single@1], values: [[84.84, 0.21], [10.86, 0.52]]}
      - {name: ERM 2, ours: [erm_single@2], values: [[84.95, 0.20], [10.05, 0.23]]}
      - {name: Robust min-max, ours: [min_max], values: [[84.25, 0.43], [15.24, 2.45]]}
      - {name: F-IRM game, ours: [f_irm_game, f_irm_game@dense], values: [[63.37, 1.14], [59.91, 2.69]]}
      - {name: V-IRM game, ours: [v_irm_game, v_irm_game@dense], values: [[63.97, 1.03], [49.06, 3.43]]}
      - &irm {name: IRM, ours: [irm, irm@oracle], values: [[59.27, 4.39], [62.75, 9.59]]}
      - {name: ICRL, ours: [icrl_paper, icrl, auto], values: [[70.34, 0.29], [66.21, 1.42]]}
      - {name: ERM grayscale, ours: [oracle@grayscale], values: [[71.81, 0.47], [71.36, 0.65]]}
      - {name: Optimal, ours: [], values: [[75], [75]]}
irm_published:
  - {source: "ICRL, Table 3", splits: [train, test], rows: [*irm]}
colored_mnist_clean:
  - source: Content/style, Table 1
    splits: [train, test]
    rows:
      - {name: ERM, ours: [erm], values: [[91.9, 0.9]]}
      - {name: DANN, ours: [dann], values: [[84.8, 0.7]]}
      - {name: MMD-AAE, ours: [mmd_aae], values: [[92.5, 0.8]]}
      - {name: DIVA, ours: [diva], values: [[86.1, 1.0]]}
      - {name: IRM, ours: [irm], values: [[92.9, 1.2]]}
      - {name: sVAE, ours: [svae], values: [[93.6, 0.9]]}
      - {name: LaCIM, ours: [lacim, lacim@encoder], values: [[96.6, 0.3]]}
      - name: Content/style
        ours: [content_style_paper, content_style_paper@optimised, content_style_paper@from_encoder,
          content_style_paper@balanced, content_style, auto]
        values: [[97.2, 0.3]]
colored_mnist_paper_networks:
  - source: Content/style, Table 1
    splits: [train, test]
    rows:
      - {name: ERM, ours: [erm], values: [[91.9, 0.9]]}
      - name: Content/style
        ours: [content_style_paper, content_style_paper@optimised, content_style_paper@from_encoder]
        values: [[97.2, 0.3]]
two_level_domains:
  - source: Content/style, Section 6.1 (two domains)
    splits: &recovery [r2, mcc]
    rows:
      - {name: Content/style, ours: [content_style_paper@domains_2, content_style@domains_2], values: [[0.65], [0.58]]}
two_level_rows:
  - source: Content/style, Section 6.1 (50 rows per class)
    splits: *recovery
    rows:
      - name: Content/style
        ours: [content_style_paper@per_class_50, content_style@per_class_50]
        values: [[0.56], [0.44]]
pacs: &pacs
  - source: Content/style, Tables 2 and 4 (a fine-tuned ResNet-50)
    splits: [art_painting, cartoon, photo, sketch, test]
    rows:
      - name: ERM
        ours: [erm]
        values: [[84.7, 0.4], [80.8, 0.6], [97.2, 0.3], [79.3, 1.0], [85.5]]
      - name: IRM
        ours: [irm]
        values: [[84.8, 1.3], [76.4, 1.1], [96.7, 0.6], [76.1, 1.0], [83.5]]
      - name: MMD
        ours: [mmd]
        values: [[86.1, 1.4], [79.4, 0.9], [96.6, 0.2], [76.5, 0.5], [84.6]]
      - name: DANN
        ours: [dann]
        values: [[86.4, 0.8], [77.4, 0.8], [97.3, 0.4], [73.5, 2.3], [83.6]]
      - name: CORAL
        ours: [coral]
        values: [[88.3, 0.2], [80.0, 0.5], [97.5, 0.3], [78.8, 1.3], [86.2]]
      - name: SagNet
        ours: []
        values: [[87.4, 1.0], [80.7, 0.6], [97.1, 0.1], [80.0, 0.4], [86.3]]
      - name: RSC
        ours: []
        values: [[85.4, 0.8], [79.7, 1.8], [97.6, 0.3], [78.2, 1.2], [85.2]]
      - name: EQRM
        ours: [eqrm]
        values: [[86.5, 0.4], [82.1, 0.7], [96.6, 0.2], [80.8, 0.2], [86.5]]
      - name: CB
        ours: []
        values: [[87.8, 0.8], [81.0, 0.1], [97.1, 0.4], [81.1, 0.8], [86.7]]
      - name: MADG
        ours: []
        values: [[87.8, 0.5], [82.2, 0.6], [97.7, 0.3], [78.3, 0.4], [86.5]]
      - name: Content/style
        ours: [content_style_paper, content_style]
        values: [[88.7, 0.3], [80.6, 0.8], [97.7, 0.4], [82.6, 0.4], [87.4]]
      - {name: GroupDRO, ours: [group_dro], values: [[84.4, 0.8]]}
      - {name: Mixup, ours: [mixup], values: [[84.6, 0.6]]}
      - {name: MLDG, ours: [], values: [[84.9, 1.0]]}
      - {name: CDANN, ours: [], values: [[82.6, 0.9]]}
      - {name: MTL, ours: [], values: [[84.6, 0.5]]}
      - {name: ARM, ours: [], values: [[85.1, 0.4]]}
      - {name: VREx, ours: [vrex], values: [[84.9, 0.6]]}
      - {name: Fish, ours: [], values: [[85.5, 0.3]]}
      - {name: Fishr, ours: [fishr], values: [[85.5, 0.4]]}
      - {name: AND-mask, ours: [and_mask], values: [[84.4, 0.9]]}
      - {name: SAND-mask, ours: [], values: [[84.6, 0.9]]}
      - {name: self-Reg, ours: [], values: [[85.6, 0.4]]}
      - {name: CausIRL(CORAL), ours: [], values: [[85.8, 0.1]]}
      - {name: CausIRL(MMD), ours: [], values: [[84.0, 0.8]]}
pacs_resnet: *pacs
pacs_fine_tuned: *pacs
pacs_fine_tuned_grid: *pacs
office_home: &office_home
  - source: Content/style, Tables 3 and 4 (a fine-tuned ResNet-50)
    splits: [Art, Clipart, Product, Real World, test]
    rows:
      - name: ERM
        ours: [erm]
        values: [[61.3, 0.7], [52.4, 0.3], [75.8, 0.1], [76.6, 0.3], [66.5]]
      - name: IRM
        ours: [irm]
        values: [[58.9, 2.3], [52.2, 1.6], [72.1, 0.1], [74.0, 0.3], [64.3]]
      - name: MMD
        ours: [mmd]
        values: [[60.4, 0.2], [53.3, 0.3], [74.3, 0.1], [77.4, 0.6], [66.3]]
      - name: DANN
        ours: [dann]
        values: [[59.9, 1.3], [53.0, 0.3], [73.6, 0.7], [76.9, 0.5], [65.9]]
      - name: CORAL
        ours: [coral]
        values: [[65.3, 0.4], [54.4, 0.5], [76.5, 0.1], [78.4, 0.5], [68.7]]
      - name: SagNet
        ours: []
        values: [[63.4, 0.2], [54.8, 0.4], [75.8, 0.4], [78.3, 0.3], [68.1]]
      - name: RSC
        ours: []
        values: [[60.7, 1.4], [51.4, 0.3], [74.8, 1.1], [75.1, 1.3], [65.5]]
      - name: EQRM
        ours: [eqrm]
        values: [[60.5, 0.1], [56.0, 0.2], [76.1, 0.4], [77.4, 0.3], [67.5]]
      - name: CB
        ours: []
        values: [[65.6, 0.6], [56.5, 0.6], [77.6, 0.3], [78.8, 0.7], [69.6]]
      - name: MADG
        ours: []
        values: [[67.6, 0.2], [54.1, 0.6], [78.4, 0.3], [80.3, 0.5], [70.1]]
      - name: Content/style
        ours: [content_style_paper, content_style]
        values: [[64.8, 0.7], [56.1, 0.3], [78.4, 0.6], [79.8, 0.3], [69.8]]
      - {name: GroupDRO, ours: [group_dro], values: [[66.0, 0.7]]}
      - {name: Mixup, ours: [mixup], values: [[68.1, 0.3]]}
      - {name: MLDG, ours: [], values: [[66.8, 0.6]]}
      - {name: CDANN, ours: [], values: [[65.8, 1.3]]}
      - {name: MTL, ours: [], values: [[66.4, 0.5]]}
      - {name: ARM, ours: [], values: [[64.8, 0.3]]}
      - {name: VREx, ours: [vrex], values: [[66.4, 0.6]]}
      - {name: Fish, ours: [], values: [[68.6, 0.4]]}
      - {name: Fishr, ours: [fishr], values: [[67.8, 0.1]]}
      - {name: AND-mask, ours: [and_mask], values: [[65.6, 0.4]]}
      - {name: SAND-mask, ours: [], values: [[65.8, 0.4]]}
      - {name: self-Reg, ours: [], values: [[67.9, 0.7]]}
      - {name: CausIRL(CORAL), ours: [], values: [[68.6, 0.3]]}
      - {name: CausIRL(MMD), ours: [], values: [[65.7, 0.6]]}
office_home_fine_tuned: *office_home
# Of the unit tests, the best that Aubin et al. (2021) print for ERM, IRM and AND-mask.
linear_units:
  - source: Aubin et al. 2021, example 1s with 3 domains
    splits: [train, test]
    rows:
      - name: Best of ERM, IRM and AND-mask
        ours: ["auto@example_1s_domains_3", "irm@example_1s_domains_3", "and_mask@example_1s_domains_3"]
        values: [[11.07]]
      - {name: Oracle, ours: ["oracle_linear@example_1s_domains_3"], values: [[10.45]]}
  - source: Aubin et al. 2021, examples with classes
    splits: [train, test]
    rows:
      - {name: "2s, about: best of the three", ours: ["auto@example_2s_domains_3", "auto@example_2s_domains_6"], values: [[58]]}
      - {name: "3, 3 domains: best of the three", ours: ["auto@example_3_domains_3"], values: [[66]]}
      - {name: "3, 6 domains: best of the three", ours: ["auto@example_3_domains_6"], values: [[90.4]]}
      - {name: "3s, 6 domains: best of the three", ours: ["auto@example_3s_domains_6"], values: [[86]]}
